"""Reports the tests of pytest and unittest. It is imported when one of them is."""
