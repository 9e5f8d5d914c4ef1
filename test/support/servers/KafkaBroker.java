import kafka.Kafka;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.common.utils.Time;

/** Formats the storage if that is still to do, and runs the broker of the properties file in the first argument. */
public class KafkaBroker {
  public static void main(String[] args) {
    var scram = "SCRAM-SHA-512=[name=app,password=secret]";
    String[] format = {"format", "-g", "-t", "cachetailcachetailcacA", "-c", args[0], "--add-scram", scram};
    StorageTool.execute(format, System.out);
    var server = new KafkaRaftServer(KafkaConfig.fromProps(Kafka.getPropsFromArgs(args), false), Time.SYSTEM);
    server.startup();
    System.out.println("The broker is ready");
    server.awaitShutdown();
  }
}
