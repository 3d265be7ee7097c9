package invivo;

import java.io.*;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import org.apache.maven.eventspy.EventSpy;

/**
 * Tells invivo, in JSON lines, where Surefire and Failsafe ran and what they wrote.
 *
 * <p>It knows Maven's classes only by reflection, so that one build of it fits every version.
 */
public final class Spy implements EventSpy {
    private static final List<String> TEST_GOALS =
            Arrays.asList("maven-surefire-plugin:test", "maven-failsafe-plugin:integration-test");
    private static final List<String> SKIPS =
            Arrays.asList("skip", "skipTests", "skipExec", "skipITs");
    private static final int MAX_CAUSES = 8;

    /** One run of a plugin that runs tests. */
    private static final class Execution {
        String number;
        String reports;
        Map<Path, Object> before;
    }

    // It is cleared, so that a Maven which a test embeds writes nothing here.
    private final String events = System.clearProperty("invivo.maven.events");
    private final Map<Object, Execution> running = new IdentityHashMap<>();
    private int executions;

    @Override
    public void init(Context context) {}

    @Override
    public void close() {}

    @Override
    public synchronized void onEvent(Object event) {
        if (events == null || !event.getClass().getName().endsWith("ExecutionEvent")) return;
        try {
            hear(event);
        } catch (Exception | LinkageError defect) {
            write("event", "defect", "message", defect);
        }
    }

    private void hear(Object event) throws Exception {
        Object mojo = get(event, "getMojoExecution");
        switch (get(event, "getType").toString()) {
            case "SessionStarted":
                Object session = get(event, "getSession");
                write(
                        "event", "began",
                        "goals", String.join(" ", strings(get(session, "getGoals"))),
                        "default_goals", get(session, "getTopLevelProject", "getDefaultGoal"));
                break;
            case "MojoStarted":
                if (TEST_GOALS.contains(goalOf(mojo))) begin(event, mojo);
                break;
            case "MojoSucceeded":
            case "MojoFailed":
                end(event, mojo);
                break;
            case "ProjectSkipped":
                write("event", "skipped", "module", get(event, "getProject", "getArtifactId"));
                break;
            case "SessionEnded":
                write("event", "ended");
                break;
            default:
        }
    }

    private void begin(Object event, Object mojo) throws Exception {
        for (String name : SKIPS) {
            if (Boolean.parseBoolean(setting(event, mojo, name))) return;
        }
        Execution execution = new Execution();
        execution.number = String.valueOf(++executions);
        File folder = (File) get(event, "getProject", "getBasedir");
        String reports = setting(event, mojo, "reportsDirectory");
        execution.reports = new File(reports).isAbsolute() ? reports : folder + "/" + reports;
        execution.before = reportsIn(execution.reports);
        running.put(mojo, execution);
        writeStep(
                event,
                "event", "testing",
                "number", execution.number,
                "reports", execution.reports,
                "without_xml", setting(event, mojo, "disableXmlReport"),
                "time", System.currentTimeMillis());
    }

    private void end(Object event, Object mojo) throws Exception {
        String failure = describe((Throwable) get(event, "getException"));
        Execution execution = running.remove(mojo);
        if (execution == null) {
            if (!failure.isEmpty()) writeStep(event, "event", "failed", "message", failure);
            return;
        }
        // A later step may overwrite or delete them.
        Path copies = Files.createDirectories(Paths.get(events + "." + execution.number));
        int count = 0;
        for (Map.Entry<Path, Object> each : reportsIn(execution.reports).entrySet()) {
            if (each.getValue().equals(execution.before.get(each.getKey()))) continue;
            String name = String.format(Locale.ROOT, "%06d.xml", ++count);
            Files.copy(each.getKey(), copies.resolve(name), StandardCopyOption.COPY_ATTRIBUTES);
        }
        write("event", "tested", "number", execution.number, "message", failure);
    }

    /** With the time of each one's last change. */
    private static Map<Path, Object> reportsIn(String folder) throws IOException {
        Map<Path, Object> found = new TreeMap<>();
        // A folder may be named after the number of a fork, which only Surefire fills in.
        int open = folder.indexOf("${");
        Path top = Paths.get(open < 0 ? folder : new File(folder.substring(0, open + 1)).getParent());
        if (!Files.isDirectory(top)) return found;
        try (java.util.stream.Stream<Path> files = Files.walk(top.toRealPath(), open < 0 ? 1 : 4)) {
            for (Path each : (Iterable<Path>) files::iterator) {
                if (String.valueOf(each.getFileName()).matches("(TEST-.*|failsafe-summary)\\.xml"))
                    found.put(each, Files.getLastModifiedTime(each));
            }
        }
        return found;
    }

    /** A parameter of the plugin, as Maven will give it. Empty if it has none. */
    private static String setting(Object event, Object mojo, String name) throws Exception {
        Object parameter = call(get(mojo, "getConfiguration"), "getChild", name);
        if (parameter == null) return "";
        Object session = get(event, "getSession");
        Object evaluator =
                Class.forName("org.apache.maven.plugin.PluginParameterExpressionEvaluator")
                        .getConstructor(session.getClass(), mojo.getClass())
                        .newInstance(session, mojo);
        Object given = get(parameter, "getValue");
        for (Object text : Arrays.asList(given, call(parameter, "getAttribute", "default-value"))) {
            Object value = text == null ? null : call(evaluator, "evaluate", text.toString());
            if (value != null) return value.toString();
        }
        return "";
    }

    private static String describe(Throwable error) throws Exception {
        StringBuilder text = new StringBuilder();
        for (int i = 0; error != null && i < MAX_CAUSES; i++, error = error.getCause()) {
            String name = error.getClass().getSimpleName();
            // The outermost only repeats the next, and the compiler's has its errors apart.
            if (name.equals("LifecycleExecutionException") && error.getCause() != null) continue;
            String getter = name.startsWith("CompilationFailure") ? "getLongMessage" : "getMessage";
            text.append(name).append(": ").append(get(error, getter)).append('\n');
        }
        return text.toString();
    }

    private static String goalOf(Object mojo) throws Exception {
        return get(mojo, "getArtifactId") + ":" + get(mojo, "getGoal");
    }

    private void writeStep(Object event, Object... pairs) throws Exception {
        Object project = get(event, "getProject");
        List<Object> all = new ArrayList<>(Arrays.asList(pairs));
        Collections.addAll(
                all,
                "goal", goalOf(get(event, "getMojoExecution")),
                "module", get(project, "getArtifactId"),
                "is_root", get(project, "isExecutionRoot"),
                "folder", get(project, "getBasedir"),
                "sources", get(project, "getBuild", "getTestSourceDirectory"));
        write(all.toArray());
    }

    /** One object, from names and values in turn. Each value is written as a string. */
    private void write(Object... pairs) {
        StringJoiner line = new StringJoiner(",", "{", "}\n");
        for (int i = 0; i < pairs.length; i += 2)
            line.add(quoted(pairs[i]) + ":" + quoted(pairs[i + 1]));
        try (OutputStream out = new FileOutputStream(events, true)) {
            out.write(line.toString().getBytes(StandardCharsets.US_ASCII));
        } catch (IOException unwritable) {
            // The build goes on, and invivo says that it did not hear the end.
        }
    }

    private static String quoted(Object value) {
        StringBuilder out = new StringBuilder("\"");
        for (char each : Objects.toString(value, "").toCharArray()) {
            if (each >= ' ' && each < 127 && each != '"' && each != '\\') out.append(each);
            else out.append(String.format("\\u%04x", (int) each));
        }
        return out.append('"').toString();
    }

    @SuppressWarnings("unchecked")
    private static List<String> strings(Object list) {
        return (List<String>) list;
    }

    private static Object get(Object owner, String... getters) throws Exception {
        for (String name : getters) {
            Method method = owner.getClass().getMethod(name);
            method.setAccessible(!(owner instanceof Throwable));
            owner = method.invoke(owner);
        }
        return owner;
    }

    private static Object call(Object owner, String name, String argument) throws Exception {
        return owner.getClass().getMethod(name, String.class).invoke(owner, argument);
    }
}
