package invivo.dungeon;

import invivo.gdx.Json;
import invivo.gdx.Mirror;
import invivo.gdx.Mirror.Member;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;

/** Reads the visible actors, features and effects. They are sorted by cell, so their order reveals nothing. */
final class FieldOfView {
    private static final List<String> QUARTERS = List.of("nearly dead", "half", "hurt", "scratched");
    private static final Comparator<Map<String, Object>> BY_PLACE = Comparator.comparing((Map<String, Object> x) -> (Integer) x.get("y")).thenComparing(x -> (Integer) x.get("x")).thenComparing(Object::toString);

    private final Profile profile;
    private final Mirror mimic;
    private final Member inView, mobs, heaps, traps, plants, blobs, atCell;
    private final Member cell, name, sprite, isDrawn, invisibility, side, health, fullHealth, mind, asleep;
    private final Member heapType, heapLabel, isSeen, isFaint, trapName, isRevealed, isArmed, plantName, amounts, blobText;

    FieldOfView(Profile profile) throws ReflectiveOperationException {
        this.profile = profile;
        Mirror level = profile.type("levels.Level"), mob = profile.type("actors.mobs.Mob"), heap = profile.type("items.Heap");
        Mirror trap = profile.type("levels.traps.Trap"), blob = profile.type("actors.blobs.Blob");
        mimic = profile.type("actors.mobs.Mimic");
        inView = level.field("heroFOV");
        mobs = level.field("mobs");
        heaps = level.field("heaps");
        traps = level.field("traps");
        plants = level.field("plants");
        blobs = level.field("blobs");
        // Its iterators are shared with the game.
        atCell = profile.type(".utils.SparseArray").method("get", int.class);
        cell = mob.field("pos");
        name = mob.method("name");
        sprite = mob.field("sprite");
        isDrawn = profile.type(".noosa.Gizmo").field("visible");
        invisibility = mob.field("invisible");
        side = mob.field("alignment");
        health = mob.field("HP");
        fullHealth = mob.field("HT");
        mind = mob.field("state");
        asleep = mob.field("SLEEPING");
        heapType = heap.field("type");
        heapLabel = heap.method(profile.get("heap.label"));
        isSeen = heap.field("seen");
        isFaint = profile.get("heap.faint").isEmpty() ? (owner, none) -> false : heap.field(profile.get("heap.faint"));
        trapName = trap.method("name");
        isRevealed = trap.field("visible");
        isArmed = trap.field("active");
        plantName = profile.type("plants.Plant").method("name");
        amounts = blob.field("cur");
        blobText = blob.method("tileDesc");
    }

    void read(Object level, int width, Map<String, Object> state) throws ReflectiveOperationException {
        boolean[] visible = (boolean[]) inView.of(level);
        List<Map<String, Object>> actors = new ArrayList<>(), features = new ArrayList<>();
        for (Object mob : (Collection<?>) mobs.of(level)) {
            int at = cell.number(mob);
            Object drawn = sprite.of(mob);
            if (at < 0 || at >= visible.length || !visible[at] || drawn == null || !isDrawn.is(drawn) || invisibility.number(mob) > 0) continue;
            String alignment = ((Enum<?>) side.of(mob)).name().toLowerCase(Locale.ROOT);
            if (!mimic.has(mob) || !alignment.equals("neutral")) {
                Map<String, Object> actor = placed(at, width, alignment, name.of(mob));
                actor.putAll(Json.of("health", bar(mob), "sleeping", mind.of(mob) == asleep.of(mob)));
                actors.add(actor);
            } else if (!profile.lists("mimic.unseen", mob)) {
                features.add(placed(at, width, "container", name.of(mob)));
            }
        }
        for (int at = 0; at < visible.length; at++) if (visible[at]) lying(level, at, width, features);
        actors.sort(BY_PLACE);
        features.sort(BY_PLACE);
        state.putAll(Json.of("visibleActors", actors, "features", features, "visibleEffects", effects(level, visible, width)));
    }

    private void lying(Object level, int at, int width, List<Map<String, Object>> features) throws ReflectiveOperationException {
        Object heap = atCell.of(heaps.of(level), at), trap = atCell.of(traps.of(level), at), plant = atCell.of(plants.of(level), at);
        if (heap != null && isSeen.is(heap) && !isFaint.is(heap)) {
            String type = ((Enum<?>) heapType.of(heap)).name();
            String kind = type.equals("HEAP") ? "item" : profile.list("heap.shops").contains(type) ? "for sale" : "container";
            features.add(placed(at, width, kind, heapLabel.of(heap)));
        }
        if (trap != null && isRevealed.is(trap)) features.add(placed(at, width, isArmed.is(trap) ? "trap" : "spent trap", trapName.of(trap)));
        if (plant != null) features.add(placed(at, width, "plant", plantName.of(plant)));
    }

    private List<Object> effects(Object level, boolean[] visible, int width) throws ReflectiveOperationException {
        Map<String, SortedSet<Integer>> found = new TreeMap<>();
        for (Object blob : ((Map<?, ?>) blobs.of(level)).values()) {
            int[] amount = (int[]) amounts.of(blob);
            List<Integer> cells = new ArrayList<>();
            for (int at = 0; amount != null && at < amount.length; at++) if (visible[at] && amount[at] > 0) cells.add(at);
            String text = cells.isEmpty() ? null : (String) blobText.of(blob);
            if (text != null && !text.isBlank()) found.computeIfAbsent(Screen.plain(text), x -> new TreeSet<>()).addAll(cells);
        }
        List<Object> effects = new ArrayList<>();
        found.forEach((text, cells) -> effects.add(Json.of("description", text, "cells", List.of(cells.stream().map(at -> List.of(at % width, at / width)).toArray()))));
        return effects;
    }

    /** The player sees a bar, and no number. */
    private String bar(Object mob) throws ReflectiveOperationException {
        long left = Math.max(health.number(mob), 1), full = fullHealth.number(mob);
        return left >= full ? "unhurt" : QUARTERS.get((int) ((4 * left - 1) / full));
    }

    private static Map<String, Object> placed(int at, int width, String kind, Object name) {
        return Json.of("x", at % width, "y", at / width, "kind", kind, "name", name);
    }
}
