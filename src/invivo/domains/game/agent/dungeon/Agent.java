package invivo.dungeon;

import invivo.gdx.Bridge;

/** The entry point of the Java agent. Its one option is the output folder. */
public final class Agent {
    public static void premain(String folder) {
        Bridge.start(folder == null || folder.isEmpty() ? "output" : folder, PixelDungeon::new);
    }

    public static void agentmain(String folder) {
        premain(folder);
    }
}
