package invivo.dungeon;

import invivo.gdx.Bridge.UnsupportedGame;
import invivo.gdx.Folder;
import invivo.gdx.Mirror;
import invivo.gdx.Words;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;

/** What differs between games and versions. The keys are explained in `common.properties`. */
final class Profile {
    private final Properties values = Words.resource("common");

    /** The user's own `profile.properties` goes first. */
    Profile(Folder folder, String version, int code) throws IOException, UnsupportedGame {
        List<Properties> candidates = new ArrayList<>(List.of(folder.properties("profile")));
        for (String name : list("profiles")) candidates.add(Words.resource(name));
        List<String> known = new ArrayList<>();
        for (Properties each : candidates) {
            if (("" + code).equals(each.getProperty("code")) && version.startsWith(each.getProperty("version", "?"))) {
                values.putAll(each);
                return;
            }
            if (each.containsKey("code")) known.add(each.get("game") + " " + each.get("version") + " (" + each.get("code") + ")");
        }
        throw new UnsupportedGame("no profile is for version " + version + " (" + code + "), only for " + String.join(", ", known));
    }

    String get(String key) {
        return values.getProperty(key, "").trim();
    }

    List<String> list(String key) {
        return get(key).isEmpty() ? List.of() : List.of(get(key).split("\\s+"));
    }

    /** A class of the game, or with `.` before it of its engine. */
    Mirror type(String name) throws ClassNotFoundException {
        return new Mirror(name.startsWith(".") ? PixelDungeon.ENGINE + name : get("package") + "." + name);
    }

    /** Whether it is of a class that the key lists, or of a subclass. */
    boolean lists(String key, Object value) {
        for (Class<?> each = value.getClass(); each != null; each = each.getSuperclass())
            if (list(key).contains(each.getSimpleName())) return true;
        return false;
    }
}
