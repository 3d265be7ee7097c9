package invivo.gdx;

import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.util.Properties;

/** The bridge's own words in a language. An English one is its own key. */
public final class Words {
    private final Properties table;

    Words(String language) throws IOException {
        table = "zh".equals(language) ? resource("zh") : new Properties();
    }

    public String of(Object english) {
        return table.getProperty(english.toString().replace(' ', '_'), english.toString());
    }

    public static Properties resource(String name) throws IOException {
        try (InputStream source = Words.class.getResourceAsStream("/invivo/profiles/" + name + ".properties")) {
            return properties(source.readAllBytes());
        }
    }

    /** As editors save them: in UTF-8 or UTF-16, with or without a mark. */
    public static Properties properties(byte[] content) throws IOException {
        boolean isWide = content.length > 1 && content[0] + content[1] == -3;
        String text = new String(content, isWide ? StandardCharsets.UTF_16 : StandardCharsets.UTF_8);
        Properties found = new Properties();
        found.load(new StringReader(text.replace("\ufeff", "")));
        return found;
    }
}
