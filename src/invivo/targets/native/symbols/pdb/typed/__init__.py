"""C++ values in memory that invivo reads itself: expressions, natvis rules and display."""
