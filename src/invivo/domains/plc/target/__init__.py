"""Programmable controllers, reached over OPC UA or through their IDE."""
