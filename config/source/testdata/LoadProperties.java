import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.Properties;

/**
 * Takes a properties file from each line of its input, as UTF-8 in hex. It answers with a line that
 * is "refused", or has the entries in the file's order as NAME=VALUE, each part as UTF-16 in hex.
 */
public class LoadProperties {
    public static void main(String[] args) throws Exception {
        var in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            var entries = new StringBuilder();
            var properties = new Properties() {
                @Override
                public Object put(Object name, Object value) {
                    entries.append(hex((String) name)).append('=').append(hex((String) value)).append(' ');
                    return null;
                }
            };
            try {
                properties.load(new StringReader(new String(HexFormat.of().parseHex(line), StandardCharsets.UTF_8)));
                System.out.println(entries);
            } catch (IllegalArgumentException e) {
                System.out.println("refused");
            }
        }
    }

    static String hex(String text) {
        var digits = new StringBuilder();
        text.chars().forEach(unit -> digits.append(HexFormat.of().toHexDigits((char) unit)));
        return digits.toString();
    }
}
