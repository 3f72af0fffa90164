"""`fl.check`: what a data set holds, and what is wrong with it.

`scan` has the core *survey* each sample, `findings` adds the surveys up, and `report` shows them.
"""
