package cart

func Total(count, cents int) int { return count * cents }
