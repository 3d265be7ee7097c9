package invivo.dungeon;

import invivo.gdx.Json;
import invivo.gdx.Words;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Formats a state as text. A delta has the lines that went, with `-`, and those that came, with `+`. */
final class StateText {
    private final Words words;

    StateText(Words words) {
        this.words = words;
    }

    List<String> lines(Map<String, Object> before, Map<String, Object> now) {
        KnownMap was = before == null ? null : (KnownMap) before.get("knownMap"), map = (KnownMap) now.get("knownMap");
        boolean isWhole = before == null || !before.get("scene").equals(now.get("scene")) || (was != null && map != null && (was.width != map.width || was.height != map.height));
        Map<String, Object> old = isWhole ? Map.of() : before;
        List<String> lines = new ArrayList<>(isWhole ? List.of(words.of("scene") + ": " + now.get("scene")) : List.of());
        List<String> hero = without(hero(now), hero(old));
        if (!hero.isEmpty()) lines.add(words.of("hero") + ": " + String.join("; ", hero));
        Map<String, List<String>> earlier = sections(old);
        sections(now).forEach((title, items) -> {
            List<String> went = without(earlier.get(title), items), came = without(items, earlier.get(title));
            if (!went.isEmpty() || !came.isEmpty()) lines.add(words.of(title) + ":");
            if (went.size() > 3 && went.size() == earlier.get(title).size()) lines.add("- " + words.of("all"));
            else went.forEach(each -> lines.add("- " + each));
            came.forEach(each -> lines.add((isWhole ? "  " : "+ ") + each));
        });
        if (map != null && (isWhole || was == null)) maps(now, map, lines);
        else if (map != null) changedTerrain(was, map, lines);
        return lines;
    }

    private List<String> hero(Map<String, Object> state) {
        Map<String, Object> hero = Json.map(state.get("hero"));
        if (hero.isEmpty()) return List.of();
        List<String> facts = new ArrayList<>(List.of("" + hero.get("class"), words.of("at") + " " + place(hero)));
        facts.add(words.of("hp") + " " + hero.get("hp") + "/" + hero.get("maxHp"));
        facts.add(words.of("exp") + " " + hero.get("exp") + "/" + hero.get("maxExp"));
        for (String key : List.of("shield", "level", "strength", "depth", "gold", "energy", "buffs", "talents")) facts.add(words.of(key) + " " + hero.get(key));
        return facts;
    }

    private Map<String, List<String>> sections(Map<String, Object> state) {
        Map<String, Object> ui = Json.map(state.get("ui"));
        List<String> carried = new ArrayList<>(), shown = each(ui.get("controls"), this::control);
        for (String key : List.of("inventory", "containers")) items(state.get(key), "", carried);
        if (ui.containsKey("window")) shown.add(0, words.of("window") + " " + ui.get("window"));
        Map<String, List<String>> sections = new LinkedHashMap<>();
        sections.put("actors", each(state.get("visibleActors"), x -> entity(x) + ", " + words.of(x.get("health")) + flag(x, "sleeping", true, "asleep")));
        sections.put("features", each(state.get("features"), this::entity));
        sections.put("effects", each(state.get("visibleEffects"), x -> x.get("description") + " " + x.get("cells").toString().replace(" ", "")));
        sections.put("inventory", carried);
        sections.put("screen", shown);
        sections.put("unresolved", Json.<String>list(state.get("unresolved")).stream().map(x -> words.of(x.split(":")[0]) + x.replaceFirst("^[^:]*", "")).collect(Collectors.toList()));
        return sections;
    }

    private String entity(Map<String, Object> entity) {
        return entity.get("name") + " " + place(entity) + " " + words.of(entity.get("kind"));
    }

    private void items(Object items, String bag, List<String> lines) {
        for (Map<String, Object> item : Json.<Map<String, Object>>list(items)) {
            String slot = item.containsKey("slot") ? words.of(item.get("slot")) + ": " : "";
            boolean hasStatus = item.containsKey("status") && !item.get("status").equals("" + item.get("quantity"));
            String marks = flag(item, "identified", false, "unidentified") + flag(item, "cursed", true, "cursed");
            if (item.get("identified").equals(false)) marks += flag(item, "cursed", false, "not cursed");
            lines.add(bag + slot + item.get("name") + (hasStatus ? " [" + item.get("status") + "]" : "") + marks);
            items(item.get("items"), bag + item.get("name") + " > ", lines);
        }
    }

    private String control(Map<String, Object> control) {
        if (control.get("kind").equals("text")) return "\"" + control.get("text") + "\"";
        List<Integer> box = Json.list(control.get("bounds"));
        String marks = flag(control, "enabled", false, "disabled") + flag(control, "checked", true, "checked") + flag(control, "selected", true, "selected");
        return "[" + control.get("text") + "] " + (box.get(0) + box.get(2) / 2) + "," + (box.get(1) + box.get(3) / 2) + "px" + marks;
    }

    private void maps(Map<String, Object> state, KnownMap map, List<String> lines) {
        Map<String, Object> local = Json.map(state.get("map")), hero = Json.map(state.get("hero"));
        List<String> known = new ArrayList<>();
        for (int y = 0; y < map.height; y++) known.add(map.row(y, false));
        grid("visible now", Json.list(local.get("rows")), (Integer) local.get("x"), (Integer) local.get("y"), hero, lines);
        grid("known, as last seen", known, 0, 0, hero, lines);
        lines.add("@ " + words.of("hero") + "  ? " + words.of("unknown") + legend(map.legend(), Map.of()));
    }

    /** Cropped to what is known. Each row starts with its y. */
    private void grid(String title, List<String> rows, int left, int top, Map<String, Object> hero, List<String> lines) {
        int skipped = rows.stream().mapToInt(x -> x.length() - x.replaceFirst("^\\?+", "").length()).min().orElse(0);
        lines.add(words.of(title) + " (" + words.of("from") + " x=" + (left + skipped) + "):");
        for (int at = 0; at < rows.size(); at++) {
            StringBuilder row = new StringBuilder(rows.get(at));
            if (hero.get("y").equals(top + at)) row.setCharAt((Integer) hero.get("x") - left, '@');
            String text = row.substring(skipped).replaceFirst("\\?+$", "");
            if (!text.isEmpty()) lines.add(String.format(Locale.ROOT, "%4d %s", top + at, text));
        }
    }

    /** Each run of cells follows the place of its first. */
    private void changedTerrain(KnownMap was, KnownMap map, List<String> lines) {
        StringBuilder runs = new StringBuilder();
        for (int y = 0; y < map.height; y++) {
            String old = was.row(y, false), row = map.row(y, false);
            for (int x = 0; x < map.width; x++) {
                if (old.charAt(x) == row.charAt(x)) continue;
                if (x == 0 || old.charAt(x - 1) == row.charAt(x - 1)) runs.append("  ").append(x).append(',').append(y).append(' ');
                runs.append(row.charAt(x));
            }
        }
        if (runs.length() > 0) lines.add(words.of("terrain") + ":" + runs);
        String added = legend(map.legend(), was.legend());
        if (!added.isEmpty()) lines.add(words.of("legend") + ":" + added);
    }

    private static String legend(Map<String, Object> now, Map<String, Object> before) {
        return now.keySet().stream().filter(x -> !now.get(x).equals(before.get(x))).map(x -> "  " + x + " " + now.get(x)).collect(Collectors.joining());
    }

    private String flag(Map<String, Object> entity, String key, boolean value, String word) {
        return Boolean.valueOf(value).equals(entity.get(key)) ? ", " + words.of(word) : "";
    }

    private static String place(Map<String, Object> entity) {
        return entity.get("x") + "," + entity.get("y");
    }

    private static List<String> each(Object entities, Function<Map<String, Object>, String> format) {
        return Json.<Map<String, Object>>list(entities).stream().map(format).collect(Collectors.toCollection(ArrayList::new));
    }

    private static List<String> without(List<String> lines, List<String> others) {
        List<String> rest = new ArrayList<>(lines);
        others.forEach(rest::remove);
        return rest;
    }
}
