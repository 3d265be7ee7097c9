package invivo.gdx;

import invivo.gdx.History.Version;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** What a reader lacks: all of the state, or what has changed since its cursor. */
final class View {
    private static final int RECENT_LINES = 8;

    final Version last;
    private final Game game;
    private final Version seen;
    private final List<Version> unseen;

    /** A cursor that is none of these versions counts as none. */
    View(Game game, List<Version> versions, Map<String, Object> cursor) {
        int at = versions.size() - 1;
        while (at >= 0 && !versions.get(at).cursor().equals(cursor)) at--;
        this.game = game;
        last = versions.get(versions.size() - 1);
        seen = at < 0 ? null : versions.get(at);
        unseen = versions.subList(at + 1, versions.size());
    }

    /** With `words`, a text takes the place of the data. */
    Map<String, Object> answer(Words words) {
        Map<String, Object> answer = last.cursor();
        answer.putAll(Json.of("cursor", last.cursor(), "resync", seen == null));
        if (words != null) answer.put("text", text(words));
        else if (seen == null) answer.put("snapshot", last.snapshot());
        else answer.put("changes", List.of(unseen.stream().map(Version::change).toArray()));
        return answer;
    }

    String text(Words words) {
        List<String> log = new ArrayList<>(), lines = game.format(seen == null ? null : seen.state, last.state, words);
        for (Version each : unseen) log.addAll(each.log);
        for (String each : log.subList(seen == null ? Math.max(log.size() - RECENT_LINES, 0) : 0, log.size()))
            lines.add(words.of("log") + ": " + each);
        if (lines.isEmpty()) lines.add(words.of("no change"));
        if (seen != null && unseen.size() > 1) lines.add("(" + words.of("merged") + ")");
        // Only this code may start a line.
        lines.replaceAll(each -> each.replaceAll("[\\p{Cc}\\p{Zl}\\p{Zp}]+", " "));
        return String.join("\n", lines);
    }
}
