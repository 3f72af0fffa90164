"""Running the user's code on values that only record what is done to their pixels.

While a `Recorder` runs that code, *hooks* on a few functions of Pillow, NumPy, torch and
torchvision return *stand-ins*: images, arrays and tensors that know their shape but have no
pixels. A call on a stand-in adds a *node* to an immutable graph. A node is a file, some pixels, a
native step on another node, or a *call* of the library's own function, to be made on a thread.

An array or a tensor is a *view* of a *storage*, as in NumPy and torch. A storage holds a *block*
of nodes, and a write in place gives it another, which all its views then show. Arithmetic on bytes
is done at once on all 256 of them, and leaves a *table* to look each pixel up in.

Any use that cannot be recorded *forces* the value: it is computed at once, and the library goes on.
"""
