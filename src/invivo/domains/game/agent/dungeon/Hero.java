package invivo.dungeon;

import invivo.gdx.Json;
import invivo.gdx.Mirror;
import invivo.gdx.Mirror.Member;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads the hero and what it carries. A property that is not known to the player is left out. */
final class Hero {
    private static final int DEEPEST_BAG = 8;

    private final Profile profile;
    private final Map<String, Member> numbers = new LinkedHashMap<>(), slots = new LinkedHashMap<>();
    private final Mirror bag, shield, hunger;
    private final Member cell, className, buffs, talents, belongings, backpack, contents, shielding, hungriness;
    private final Member buffName, icon, noIcon, talentName, label, quantity, status, isIdentified;
    private final Member isLevelKnown, level, isCurseKnown, isCursed;

    Hero(Profile profile) throws ReflectiveOperationException {
        this.profile = profile;
        Mirror hero = profile.type("actors.hero.Hero"), item = profile.type("items.Item");
        Mirror buff = profile.type("actors.buffs.Buff"), owned = profile.type("actors.hero.Belongings");
        numbers.put("level", hero.field("lvl"));
        numbers.put("hp", hero.field("HP"));
        numbers.put("maxHp", hero.field("HT"));
        numbers.put("strength", hero.method("STR"));
        numbers.put("exp", hero.field("exp"));
        numbers.put("maxExp", hero.method("maxExp"));
        for (String name : List.of("depth", "gold", "energy")) numbers.put(name, profile.type("Dungeon").field(name));
        for (String name : profile.list("slots")) slots.put(name, owned.field(name));
        bag = profile.type("items.bags.Bag");
        shield = profile.type("actors.buffs.ShieldBuff");
        hunger = profile.type("actors.buffs.Hunger");
        cell = hero.field("pos");
        className = hero.method("className");
        buffs = hero.method("buffs");
        talents = hero.field("talents");
        belongings = hero.field("belongings");
        backpack = owned.field("backpack");
        contents = bag.field("items");
        // The hero's own sum rewrites a cache.
        shielding = shield.method("shielding");
        hungriness = hunger.method("hunger");
        buffName = buff.method(profile.get("buff.label"));
        icon = buff.method("icon");
        noIcon = profile.type("ui.BuffIndicator").field("NONE");
        talentName = profile.type("actors.hero.Talent").method("title");
        label = item.method(profile.get("item.label"));
        quantity = item.method("quantity");
        status = item.method("status");
        isIdentified = item.method("isIdentified");
        isLevelKnown = item.field("levelKnown");
        level = item.method("visiblyUpgraded");
        isCurseKnown = item.field("cursedKnown");
        isCursed = item.method("visiblyCursed");
    }

    void read(Object hero, int width, Map<String, Object> state) throws ReflectiveOperationException {
        Map<String, Object> fields = Json.of("class", className.of(hero), "x", cell.number(hero) % width, "y", cell.number(hero) / width);
        for (String name : numbers.keySet()) fields.put(name, numbers.get(name).of(hero));
        List<String> shown = new ArrayList<>(), learnt = new ArrayList<>();
        int shielded = 0;
        for (Object buff : (Collection<?>) buffs.of(hero)) {
            if (shield.has(buff)) shielded += shielding.number(buff);
            if (hasAnIcon(buff)) shown.add("" + buffName.of(buff));
        }
        shown.sort(null);
        for (Object tier : Json.list(talents.of(hero)))
            for (Map.Entry<?, ?> each : ((Map<?, ?>) tier).entrySet())
                if (!each.getValue().equals(0)) learnt.add(talentName.of(each.getKey()) + " " + each.getValue());
        fields.putAll(Json.of("shield", shielded, "buffs", shown, "talents", learnt));
        List<Object> inventory = new ArrayList<>(), containers = new ArrayList<>();
        Object owned = belongings.of(hero);
        for (String slot : slots.keySet()) {
            Object worn = slots.get(slot).of(owned);
            if (worn != null) inventory.add(item(worn, slot, 0));
        }
        for (Object each : Json.list(contents.of(backpack.of(owned))))
            (bag.has(each) ? containers : inventory).add(item(each, null, 0));
        state.putAll(Json.of("hero", fields, "inventory", inventory, "containers", containers));
    }

    /** In Magic Ling, asking hunger for its icon writes a flag that is saved. */
    private boolean hasAnIcon(Object buff) throws ReflectiveOperationException {
        if (hunger.has(buff)) return hungriness.number(buff) >= Integer.parseInt(profile.get("hungry"));
        return icon.number(buff) != noIcon.number(null);
    }

    private Map<String, Object> item(Object item, String slot, int depth) throws ReflectiveOperationException {
        List<Object> inside = bag.has(item) && depth < DEEPEST_BAG ? new ArrayList<>() : null;
        if (inside != null) for (Object each : Json.list(contents.of(item))) inside.add(item(each, null, depth + 1));
        return Json.of(
                "name", label.of(item),
                "slot", slot,
                "quantity", quantity.of(item),
                "status", status.of(item),
                "identified", isIdentified.of(item),
                "level", isLevelKnown.is(item) ? level.of(item) : null,
                "cursed", isCurseKnown.is(item) ? isCursed.of(item) : null,
                "detailStatus", "open_page_required",
                "items", inside);
    }
}
