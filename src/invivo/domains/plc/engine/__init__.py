"""The bridge to a CODESYS V3.5 IDE, such as InoProShop: a watcher in it, and its client."""
