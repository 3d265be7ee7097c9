"""What jest, vitest and node:test share. The code in `inside` runs in their processes."""
