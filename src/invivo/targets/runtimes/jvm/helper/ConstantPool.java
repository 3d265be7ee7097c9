import com.sun.jdi.ReferenceType;

import java.io.*;
import java.util.*;

/** The names in a class's constant pool. Section 4.4 of the JVM specification has its format. */
final class ConstantPool {
    private static final int TEXT = 1, LONG = 5, DOUBLE = 6, CLASS = 7;
    private static final int FIELD = 9, INTERFACE_METHOD = 11;

    /** The size of an entry by its tag. */
    private static final int[] SIZES = {
        0, 0, 0, 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2
    };

    private final Map<Integer, String> texts = new HashMap<>();

    /** From a field or a method to its class, and from a class to its name. */
    private final Map<Integer, Integer> links = new HashMap<>();

    ConstantPool(ReferenceType type) {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(type.constantPool()));
        try {
            for (int index = 1; in.available() > 0; index++) {
                int tag = in.readUnsignedByte();
                if (tag == TEXT) {
                    texts.put(index, in.readUTF());
                } else if (tag == CLASS || (tag >= FIELD && tag <= INTERFACE_METHOD)) {
                    links.put(index, in.readUnsignedShort());
                    in.skipBytes(SIZES[tag] - 2);
                } else {
                    in.skipBytes(SIZES[tag]);
                    if (tag == LONG || tag == DOUBLE) index++;
                }
            }
        } catch (IOException malformed) {
            throw new UncheckedIOException(malformed);
        }
    }

    /** The class that an entry is, or whose field or method it is. */
    String className(int index) {
        return links.containsKey(index)
                ? className(links.get(index))
                : texts.getOrDefault(index, "").replace('/', '.');
    }
}
