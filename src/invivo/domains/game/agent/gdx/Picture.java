package invivo.gdx;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.zip.CRC32;
import java.util.zip.DeflaterOutputStream;

/** A frame. It is encoded here, because loading AWT beside GLFW can hang a program. */
final class Picture {
    private static final byte[] SIGNATURE = {-119, 'P', 'N', 'G', '\r', '\n', 26, '\n'};

    final Map<String, Object> sizes;
    private final byte[] rgba;
    private final int width, height;

    Picture(byte[] rgba, int width, int height, int logicalWidth, int logicalHeight) {
        this.rgba = rgba;
        this.width = width;
        this.height = height;
        sizes = Json.of("width", width, "height", height, "logicalWidth", logicalWidth, "logicalHeight", logicalHeight);
    }

    /** Without the alpha of the framebuffer, which the screen ignores too. */
    byte[] png() throws IOException {
        ByteArrayOutputStream packed = new ByteArrayOutputStream(), out = new ByteArrayOutputStream();
        try (DeflaterOutputStream rows = new DeflaterOutputStream(packed)) {
            byte[] row = new byte[1 + 3 * width];
            for (int y = 0; y < height; y++) {
                for (int x = 0; x < width; x++) System.arraycopy(rgba, 4 * (y * width + x), row, 1 + 3 * x, 3);
                rows.write(row);
            }
        }
        out.write(SIGNATURE);
        out.write(chunk("IHDR", ByteBuffer.allocate(13).putInt(width).putInt(height).putShort((short) 0x802).array()));
        out.write(chunk("IDAT", packed.toByteArray()));
        out.write(chunk("IEND", new byte[0]));
        return out.toByteArray();
    }

    private static byte[] chunk(String kind, byte[] data) {
        ByteBuffer chunk = ByteBuffer.allocate(data.length + 12).putInt(data.length);
        chunk.put(kind.getBytes(StandardCharsets.US_ASCII)).put(data);
        CRC32 sum = new CRC32();
        sum.update(chunk.array(), 4, data.length + 4);
        return chunk.putInt((int) sum.getValue()).array();
    }
}
