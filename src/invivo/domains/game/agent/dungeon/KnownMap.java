package invivo.dungeon;

import invivo.gdx.Json;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Supplier;

/** A floor as the player knows it. Many versions are kept, so its JSON is made only on demand. */
final class KnownMap implements Supplier<Object> {
    static final char UNKNOWN = '?';

    final int width, height;
    private final Tile[] tiles;
    private final boolean[] visible;

    static final class Tile {
        final char glyph;
        final String name;

        Tile(char glyph, String name) {
            this.glyph = glyph;
            this.name = name;
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Tile && glyph == ((Tile) other).glyph && name.equals(((Tile) other).name);
        }

        @Override
        public int hashCode() {
            return name.hashCode();
        }
    }

    KnownMap(int width, Tile[] tiles, boolean[] visible) {
        this.width = width;
        this.height = tiles.length / width;
        this.tiles = tiles;
        this.visible = visible;
    }

    boolean isVisible(int x, int y) {
        return x >= 0 && x < width && y >= 0 && y < height && visible[y * width + x];
    }

    String row(int y, boolean onlyVisible) {
        StringBuilder row = new StringBuilder();
        for (int at = y * width; at < (y + 1) * width; at++)
            row.append(tiles[at] == null || (onlyVisible && !visible[at]) ? UNKNOWN : tiles[at].glyph);
        return row.toString();
    }

    Map<String, Object> legend() {
        Map<String, SortedSet<String>> names = new TreeMap<>();
        for (Tile each : tiles) if (each != null) names.computeIfAbsent("" + each.glyph, x -> new TreeSet<>()).add(each.name);
        Map<String, Object> legend = Json.of();
        names.forEach((glyph, all) -> legend.put(glyph, String.join("/", all)));
        return legend;
    }

    @Override
    public Object get() {
        List<Object> rows = new ArrayList<>(), visibility = new ArrayList<>(), cells = new ArrayList<>();
        for (int y = 0; y < height; y++) {
            StringBuilder marks = new StringBuilder();
            for (int x = 0; x < width; x++) {
                Tile tile = tiles[y * width + x];
                marks.append(tile == null ? UNKNOWN : isVisible(x, y) ? 'v' : 'r');
                if (tile != null) cells.add(Json.of("x", x, "y", y, "name", tile.name));
            }
            rows.add(row(y, false));
            visibility.add(marks.toString());
        }
        return Json.of("width", width, "height", height, "rows", rows, "visibility", visibility, "legend", legend(), "cells", cells);
    }

    @Override
    public boolean equals(Object other) {
        if (!(other instanceof KnownMap)) return false;
        KnownMap map = (KnownMap) other;
        return width == map.width && Arrays.equals(tiles, map.tiles) && Arrays.equals(visible, map.visible);
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(tiles);
    }
}
