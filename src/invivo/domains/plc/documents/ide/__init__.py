"""Projects that only InoProShop or CODESYS can open, reached through a watcher in the IDE."""
