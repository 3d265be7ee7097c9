package invivo.dungeon;

import invivo.gdx.Folder;
import invivo.gdx.Game;
import invivo.gdx.Json;
import invivo.gdx.Mirror;
import invivo.gdx.Mirror.Member;
import invivo.gdx.Words;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Puts a state together from its readers. Each of them finds all its members when it is made. */
final class PixelDungeon implements Game {
    static final String ENGINE = "com.watabou";
    private static final Map<String, Object> COVERAGE =
            Json.of("shown", "what the player can see now, and terrain as it was last seen", "details", "only those of an open window");

    private final Folder folder;
    private volatile Log log;
    private Readers readers;

    PixelDungeon(Folder folder) {
        this.folder = folder;
    }

    private static final class Readers {
        final Hero hero;
        final Ground ground;
        final FieldOfView fieldOfView;
        final Screen screen;
        final Mirror playing, brewing;
        final Member scene, isSwitching, current, thread, theHero, theLevel, isReady;

        Readers(Profile profile, int radius) throws ReflectiveOperationException {
            hero = new Hero(profile);
            ground = new Ground(profile, radius);
            fieldOfView = new FieldOfView(profile);
            screen = new Screen(profile);
            playing = profile.type("scenes.GameScene");
            brewing = profile.type("scenes.AlchemyScene");
            scene = profile.type(".noosa.Game").method("scene");
            isSwitching = profile.type(".noosa.Game").method("switchingScene");
            current = profile.type("actors.Actor").field("current");
            thread = playing.field("actorThread");
            theHero = profile.type("Dungeon").field("hero");
            theLevel = profile.type("Dungeon").field("level");
            isReady = profile.type("actors.hero.Hero").field("ready");
        }

        /** The hero stays the current actor while the game waits for the player. */
        boolean isAtRest() throws ReflectiveOperationException {
            Object actor = current.of(null);
            Thread turns = (Thread) thread.of(null);
            boolean isWaiting = turns == null || !turns.isAlive() || turns.getState() == Thread.State.WAITING;
            return isWaiting && (actor == null || (actor == theHero.of(null) && isReady.is(actor)));
        }
    }

    @Override
    public Map<String, Object> identity() {
        try {
            Mirror game = new Mirror(ENGINE + ".noosa.Game");
            return Json.of("version", game.field("version").of(null), "versionCode", game.field("versionCode").of(null));
        } catch (ReflectiveOperationException reportedByStart) {
            return Map.of();
        }
    }

    @Override
    public void start() throws Exception {
        Mirror game = new Mirror(ENGINE + ".noosa.Game");
        Profile profile = new Profile(folder, "" + game.field("version").of(null), game.field("versionCode").number(null));
        readers = new Readers(profile, folder.setting("radius", 7, 3, 16));
        log = new Log(profile);
    }

    @Override
    public Map<String, Object> sample() throws ReflectiveOperationException {
        Object scene = readers.scene.of(null);
        if (scene == null || readers.isSwitching.is(null)) return null;
        // The hero and the level outlive a run.
        boolean isPlaying = readers.playing.has(scene), isInARun = isPlaying || readers.brewing.has(scene);
        if (isInARun && !readers.isAtRest()) return null;
        Map<String, Object> state = Json.of("scene", scene.getClass().getSimpleName());
        List<String> unresolved = new ArrayList<>();
        Object hero = isInARun ? readers.theHero.of(null) : null, level = isInARun ? readers.theLevel.of(null) : null;
        if (hero == null || level == null) {
            readers.ground.forget();
        } else {
            int width = readers.ground.width(level);
            readers.hero.read(hero, width, state);
            readers.fieldOfView.read(level, width, state);
            readers.ground.read(level, hero, state, unresolved);
        }
        readers.screen.read(scene, isPlaying, state, unresolved);
        state.putAll(Json.of("coverage", COVERAGE, "unresolved", unresolved));
        return !isInARun || readers.isAtRest() ? state : null;
    }

    @Override
    public List<String> takeLog() {
        return log.take();
    }

    @Override
    public long droppedLogs() {
        return log == null ? 0 : log.dropped;
    }

    @Override
    public List<String> format(Map<String, Object> before, Map<String, Object> now, Words words) {
        return new StateText(words).lines(before, now);
    }

    @Override
    public void stop() throws ReflectiveOperationException {
        if (log != null) log.close();
    }
}
