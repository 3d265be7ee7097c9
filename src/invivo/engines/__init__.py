"""Clients of outside programs and of the kernel's debugging interface."""
