"""Unreal Engine's names, objects, containers and delegates, read through the target protocols."""
