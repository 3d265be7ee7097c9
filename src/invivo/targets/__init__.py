"""Things that run or ran: the protocols, then one package for each backend."""
