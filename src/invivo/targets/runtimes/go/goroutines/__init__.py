"""Lists all the goroutines of a stopped program, with what each waits for."""
