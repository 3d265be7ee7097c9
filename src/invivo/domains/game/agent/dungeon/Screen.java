package invivo.dungeon;

import invivo.gdx.Json;
import invivo.gdx.Mirror;
import invivo.gdx.Mirror.Member;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The texts and controls of the top window, or else of the scene, in the window's own pixels. */
final class Screen {
    private static final int DEEPEST = 40, MAX_CONTROLS = 500, TILE = 16;

    private final Mirror group, window, button, block, bitmap, component, checkBox, slot, tab, gameLog;
    private final Member members, exists, isVisible, isActive, ownCamera, mainCamera, blockText, bitmapText;
    private final Member isChecked, slotItem, label, isSelected, hint, scroll, zoom, viewX, viewY, viewWidth, viewHeight, scrollX, scrollY;
    private final Member[] componentBox, visualBox;

    Screen(Profile profile) throws ReflectiveOperationException {
        Mirror gizmo = profile.type(".noosa.Gizmo"), camera = profile.type(".noosa.Camera"), point = profile.type(".utils.PointF");
        group = profile.type(".noosa.Group");
        bitmap = profile.type(".noosa.BitmapText");
        component = profile.type(".noosa.ui.Component");
        window = profile.type("ui.Window");
        button = profile.type("ui.Button");
        block = profile.type("ui.RenderedTextBlock");
        checkBox = profile.type("ui.CheckBox");
        slot = profile.type("ui.ItemSlot");
        gameLog = profile.type("ui.GameLog");
        tab = profile.type("windows.WndTabbed$Tab");
        members = group.field("members");
        exists = gizmo.field("exists");
        isVisible = gizmo.field("visible");
        isActive = gizmo.field("active");
        // The getter would store the parent's camera in the node.
        ownCamera = gizmo.field("camera");
        mainCamera = camera.field("main");
        blockText = block.method("text");
        bitmapText = bitmap.method("text");
        isChecked = checkBox.method("checked");
        slotItem = slot.field("item");
        label = profile.type("items.Item").method(profile.get("item.label"));
        isSelected = tab.field("selected");
        hint = profile.get("button.hint").isEmpty() ? (owner, none) -> null : button.method(profile.get("button.hint"));
        scroll = camera.field("scroll");
        zoom = camera.field("zoom");
        viewX = camera.field("x");
        viewY = camera.field("y");
        viewWidth = camera.field("screenWidth");
        viewHeight = camera.field("screenHeight");
        scrollX = point.field("x");
        scrollY = point.field("y");
        componentBox = box(component);
        visualBox = box(profile.type(".noosa.Visual"));
    }

    /** The text in one line, without the marks for highlighting. */
    static String plain(String text) {
        return text.replace("**", "").replace("_", "").replaceAll("\\s+", " ").strip();
    }

    void read(Object scene, boolean isPlaying, Map<String, Object> state, List<String> unresolved) throws ReflectiveOperationException {
        Object top = scene, main = mainCamera.of(null);
        for (Object each : children(scene)) if (window.has(each) && isShown(each)) top = each;
        Walk walk = new Walk(isPlaying ? main : null);
        walk.visit(top, main, true, 0);
        state.put("ui", Json.of("window", top == scene ? null : nameOf(top.getClass()), "controls", walk.controls));
        if (walk.unlabelled > 0) unresolved.add("buttons that have only an icon: " + walk.unlabelled);
        if (walk.isClipped) unresolved.add("content that is scrolled out of sight");
        if (isPlaying) {
            Object at = scroll.of(main);
            int[] origin = {Math.round(viewX.number(main) - scrollX.real(at) * zoom.real(main)), Math.round(viewY.number(main) - scrollY.real(at) * zoom.real(main))};
            state.put("camera", Json.of("originX", origin[0], "originY", origin[1], "cellSize", TILE * zoom.real(main), "width", viewWidth.of(main), "height", viewHeight.of(main)));
        }
    }

    private final class Walk {
        final List<Object> controls = new ArrayList<>();
        int unlabelled;
        boolean isClipped;
        // What the map's camera draws may lie under the fog.
        private final Object mapCamera;

        Walk(Object mapCamera) {
            this.mapCamera = mapCamera;
        }

        void visit(Object node, Object inherited, boolean isEnabled, int depth) throws ReflectiveOperationException {
            if (!isShown(node) || gameLog.has(node) || depth > DEEPEST) return;
            Object camera = ownCamera.of(node) == null ? inherited : ownCamera.of(node);
            isEnabled &= isActive.is(node);
            if (!button.has(node) && !block.has(node) && !bitmap.has(node)) {
                for (Object each : children(node)) visit(each, camera, isEnabled, depth + 1);
            } else if (camera != mapCamera) {
                add(node, camera, isEnabled);
            }
        }

        private void add(Object node, Object camera, boolean isEnabled) throws ReflectiveOperationException {
            boolean isAButton = button.has(node);
            if (isAButton && !isEnabled && !draws(node, 0)) return;
            List<Integer> bounds = bounds(node, camera);
            String text = textOf(node, 0), name = isAButton ? nameOfButton(node) : "";
            text = plain(name.isEmpty() || text.contains(name) ? text : name + " " + text);
            if (text.isEmpty() && (!isAButton || (slot.has(node) && slotItem.of(node) == null))) return;
            if (bounds == null || controls.size() == MAX_CONTROLS) {
                isClipped |= component.has(node) && componentBox[2].real(node) > 0;
                return;
            }
            unlabelled += text.isEmpty() ? 1 : 0;
            Map<String, Object> control = Json.of("kind", isAButton ? "button" : "text", "text", text, "bounds", bounds, "enabled", isAButton ? isEnabled : null);
            control.putAll(Json.of("checked", checkBox.has(node) ? isChecked.of(node) : null, "selected", tab.has(node) ? isSelected.of(node) : null));
            controls.add(control);
        }
    }

    private boolean draws(Object node, int depth) throws ReflectiveOperationException {
        if (!isShown(node) || depth > DEEPEST) return false;
        for (Object each : children(node)) if (draws(each, depth + 1)) return true;
        return !group.has(node);
    }

    private String nameOfButton(Object node) throws ReflectiveOperationException {
        Object item = slot.has(node) ? slotItem.of(node) : null, name = item == null ? hint.of(node) : label.of(item);
        return name == null ? "" : name.toString();
    }

    private String textOf(Object node, int depth) throws ReflectiveOperationException {
        if (!isShown(node) || depth > DEEPEST) return "";
        if (block.has(node) || bitmap.has(node)) {
            Object text = (block.has(node) ? blockText : bitmapText).of(node);
            return text == null ? "" : text.toString();
        }
        StringBuilder text = new StringBuilder();
        for (Object each : children(node)) text.append(' ').append(textOf(each, depth + 1));
        return text.toString();
    }

    /** Left, top, width and height, of the part that its camera shows. Null if it shows none. */
    private List<Integer> bounds(Object node, Object camera) throws ReflectiveOperationException {
        Member[] box = component.has(node) ? componentBox : visualBox;
        float scale = zoom.real(camera), x = (box[0].real(node) - scrollX.real(scroll.of(camera))) * scale, y = (box[1].real(node) - scrollY.real(scroll.of(camera))) * scale;
        int left = Math.max((int) x, 0), right = Math.min((int) (x + box[2].real(node) * scale), viewWidth.number(camera));
        int top = Math.max((int) y, 0), bottom = Math.min((int) (y + box[3].real(node) * scale), viewHeight.number(camera));
        return right > left && bottom > top ? List.of(left + viewX.number(camera), top + viewY.number(camera), right - left, bottom - top) : null;
    }

    private List<Object> children(Object node) throws ReflectiveOperationException {
        if (!group.has(node)) return List.of();
        synchronized (node) {
            return new ArrayList<>(Json.list(members.of(node)));
        }
    }

    private boolean isShown(Object node) throws ReflectiveOperationException {
        return node != null && exists.is(node) && isVisible.is(node);
    }

    /** A window that is nested in an item's class would name that item. */
    private static String nameOf(Class<?> type) {
        return type.getEnclosingClass() == null ? type.getSimpleName() : nameOf(type.getSuperclass());
    }

    private static Member[] box(Mirror type) throws NoSuchFieldException {
        return new Member[] {type.field("x"), type.field("y"), type.field("width"), type.field("height")};
    }
}
