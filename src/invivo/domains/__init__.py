"""Support for one kind of application each. Nothing else in invivo imports these."""
