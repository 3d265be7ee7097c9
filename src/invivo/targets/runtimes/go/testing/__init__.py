"""The results of `go test`."""
