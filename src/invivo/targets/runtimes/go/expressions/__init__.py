"""Go expressions. invivo computes the operators, and Delve only reads the variables."""
