package invivo.dungeon;

import invivo.gdx.Json;
import invivo.gdx.Mirror;
import invivo.gdx.Mirror.Member;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;

/** The terrain as it was last seen. The game keeps only the true one, with its secrets. */
final class Ground {
    private static final char UNNAMED = '*';

    private final int radius;
    private final Mirror terrain;
    private final Member width, truth, inView, visited, mapped, tileName, art, artX, artY, artWidth, artHeight;
    private final Map<Integer, Integer> disguises = new HashMap<>();
    private final Map<Integer, Character> glyphs = new HashMap<>();
    private final Map<Integer, KnownMap.Tile> tiles = new HashMap<>();
    private Object rememberedLevel, rememberedHero;
    private int[] memory;

    Ground(Profile profile, int radius) throws ReflectiveOperationException {
        this.radius = radius;
        Mirror level = profile.type("levels.Level"), custom = profile.type("tiles.CustomTilemap");
        width = level.method("width");
        truth = level.field("map");
        inView = level.field("heroFOV");
        visited = level.field("visited");
        mapped = level.field("mapped");
        tileName = level.method("tileName", int.class);
        art = level.field("customTiles");
        artX = custom.field("tileX");
        artY = custom.field("tileY");
        artWidth = custom.field("tileW");
        artHeight = custom.field("tileH");
        terrain = profile.type("levels.Terrain");
        for (String pair : profile.list("terrain.disguises")) disguises.put(number(pair.split("=")[0]), number(pair.split("=")[1]));
        for (Field each : terrain.type.getFields()) {
            String glyph = profile.get("glyph." + each.getName());
            if (!glyph.isEmpty()) glyphs.put(each.getInt(null), glyph.charAt(0));
        }
    }

    int width(Object level) throws ReflectiveOperationException {
        return width.number(level);
    }

    void forget() {
        rememberedLevel = rememberedHero = null;
    }

    void read(Object level, Object hero, Map<String, Object> state, List<String> unresolved) throws ReflectiveOperationException {
        int[] map = (int[]) truth.of(level);
        boolean[] visible = (boolean[]) inView.of(level), seen = (boolean[]) visited.of(level), revealed = (boolean[]) mapped.of(level);
        if (level != rememberedLevel || hero != rememberedHero || memory.length != map.length) Arrays.fill(memory = new int[map.length], -1);
        rememberedLevel = level;
        rememberedHero = hero;
        // The names follow the game's language and the floor.
        tiles.clear();
        KnownMap.Tile[] known = new KnownMap.Tile[map.length];
        TreeSet<String> unnamed = new TreeSet<>();
        for (int at = 0; at < map.length; at++) {
            if (visible[at] || (memory[at] < 0 && (seen[at] || revealed[at]))) memory[at] = disguises.getOrDefault(map[at], map[at]);
            known[at] = memory[at] < 0 ? null : tile(level, memory[at]);
            if (known[at] != null && known[at].glyph == UNNAMED) unnamed.add(known[at].name);
        }
        KnownMap whole = new KnownMap(width(level), known, visible.clone());
        Map<String, Object> place = Json.map(state.get("hero"));
        state.putAll(Json.of("map", local(whole, (Integer) place.get("x"), (Integer) place.get("y")), "knownMap", whole));
        for (String each : unnamed) unresolved.add("terrain without a glyph: " + each);
        if (showsArt(level, whole)) unresolved.add("art that is drawn over the terrain");
    }

    private Map<String, Object> local(KnownMap whole, int x, int y) {
        int left = Math.max(x - radius, 0), top = Math.max(y - radius, 0);
        List<String> rows = new ArrayList<>();
        for (int row = top; row <= Math.min(y + radius, whole.height - 1); row++)
            rows.add(whole.row(row, true).substring(left, Math.min(x + radius + 1, whole.width)));
        return Json.of("x", left, "y", top, "radius", radius, "rows", rows);
    }

    private boolean showsArt(Object level, KnownMap whole) throws ReflectiveOperationException {
        for (Object each : (Collection<?>) art.of(level))
            for (int y = artY.number(each); y < artY.number(each) + artHeight.number(each); y++)
                for (int x = artX.number(each); x < artX.number(each) + artWidth.number(each); x++)
                    if (whole.isVisible(x, y)) return true;
        return false;
    }

    private KnownMap.Tile tile(Object level, int number) throws ReflectiveOperationException {
        if (!tiles.containsKey(number)) tiles.put(number, new KnownMap.Tile(glyphs.getOrDefault(number, UNNAMED), "" + tileName.of(level, number)));
        return tiles.get(number);
    }

    private int number(String name) throws ReflectiveOperationException {
        return terrain.field(name).number(null);
    }
}
