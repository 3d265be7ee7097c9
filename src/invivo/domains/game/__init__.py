"""Observes Shattered Pixel Dungeon and Magic Ling Pixel Dungeon, as the player sees them."""
