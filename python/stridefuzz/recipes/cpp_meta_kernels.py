"""Importing torch replaces many of libtorch's meta kernels with Python ones. This puts them back."""

import torch

torch._meta_registrations._meta_lib_dont_use_me_use_register_meta._destroy()
