package invivo.gdx;

import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** The last versions of the state. Each reader has its own cursor, so reading changes nothing. */
final class History {
    static final int KEPT = 256;

    final String session = UUID.randomUUID().toString().substring(0, 8);
    private final ArrayDeque<Version> versions = new ArrayDeque<>();

    final class Version {
        final long seq;
        final String observedAt = Instant.now().toString();
        final Map<String, Object> state, set = new LinkedHashMap<>();
        final List<String> log;

        private Version(Version before, Map<String, Object> state, List<String> log) {
            this.seq = before == null ? 1 : before.seq + 1;
            this.state = state;
            this.log = log;
            Map<String, Object> old = before == null ? Map.of() : before.state;
            for (String key : old.keySet()) if (!state.containsKey(key)) set.put(key, null);
            for (String key : state.keySet())
                if (state.get(key).equals(old.get(key))) state.put(key, old.get(key));
                else set.put(key, state.get(key));
        }

        Map<String, Object> cursor() {
            return Json.of("session", session, "seq", seq);
        }

        Map<String, Object> snapshot() {
            return stamped(state);
        }

        Map<String, Object> change() {
            return stamped(Json.of("set", set));
        }

        Map<String, Object> stamped(Map<String, Object> content) {
            Map<String, Object> whole = Json.of("version", 1, "session", session, "seq", seq, "observedAt", observedAt);
            whole.putAll(content);
            whole.put("newLog", log);
            return whole;
        }
    }

    /** Adds a version, or returns null if nothing is new. */
    synchronized Version add(Map<String, Object> state, List<String> log, boolean isForced) {
        Version last = versions.peekLast();
        if (last != null && last.state.equals(state) && log.isEmpty() && !isForced) return null;
        versions.add(new Version(last, state, log));
        if (versions.size() > KEPT) versions.remove();
        return versions.getLast();
    }

    synchronized List<Version> all() {
        return new ArrayList<>(versions);
    }
}
