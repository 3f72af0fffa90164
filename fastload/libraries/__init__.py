"""The doors to torch, Pillow and tifffile. No module outside imports them, apart from drawing.

torch and the extras are imported on first use, so a program that wants NumPy batches never loads
them. `pixels` and `formats` describe what comes through these doors.
"""
