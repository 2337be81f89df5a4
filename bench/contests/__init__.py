"""Races other than those of the kernel machines: a module for each family."""
