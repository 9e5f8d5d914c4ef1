import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.util.Properties;
import org.apache.kafka.connect.data.Struct;

/**
 * Runs Debezium's embedded engine with the name=value arguments. It prints each message as topic, key and value with
 * tabs between them, or with redis.port deletes item:ID for each row, one pipeline to a batch.
 */
public class DebeziumPeer {
  public static void main(String[] args) throws Exception {
    var properties = new Properties();
    for (var arg : args) properties.setProperty(arg.split("=", 2)[0], arg.split("=", 2)[1]);
    var out = new PrintStream(System.out, true, "UTF-8");
    var port = properties.getProperty("redis.port");
    var builder = port != null ? deleting(new Socket("127.0.0.1", Integer.parseInt(port)), properties)
        : DebeziumEngine.create(Json.class).using(properties).notifying(m -> out.println(m.destination() + "\t" + m.key() + "\t" + m.value()));
    var engine = builder.using((success, message, error) -> {
      System.err.println(message + " " + error);
      Runtime.getRuntime().halt(success ? 0 : 1);
    }).build();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> {
      try {
        engine.close();
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }));
    engine.run();
  }

  static DebeziumEngine.Builder<?> deleting(Socket redis, Properties properties) throws IOException {
    redis.setTcpNoDelay(true);
    var replies = new BufferedInputStream(redis.getInputStream());
    return DebeziumEngine.create(Connect.class).using(properties).notifying((records, committer) -> {
      var commands = new StringBuilder();
      var count = 0;
      for (var record : records) {
        if (record.value().key() instanceof Struct key && key.schema().field("id") != null) {
          commands.append("DEL item:").append(key.get("id")).append("\r\n");
          count++;
        }
        committer.markProcessed(record);
      }
      try {
        redis.getOutputStream().write(commands.toString().getBytes());
        // Each reply is ":0" or ":1" and a line break.
        replies.skipNBytes(count * 4L);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
      committer.markBatchFinished();
    });
  }
}
