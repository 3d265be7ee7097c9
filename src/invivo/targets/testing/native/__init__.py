"""What the frameworks for C and C++ have in common."""
