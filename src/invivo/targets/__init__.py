"""Things that run or ran. `api` has the protocols, and the other packages implement them."""
