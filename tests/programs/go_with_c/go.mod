module shelves

go 1.21
