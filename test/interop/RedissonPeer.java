import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/** Takes lines of "id verb kind name" on one thread, and prints "id=result" for each. */
public class RedissonPeer {
  public static void main(String[] args) throws Exception {
    Config config = new Config();
    // So long that a waiter can only be woken by a message.
    config.setLockWatchdogTimeout(3_600_000);
    if (args.length > 1) config.useClusterServers().addNodeAddress(args[0]);
    else config.useSingleServer().setAddress(args[0]);
    RedissonClient client = Redisson.create(config);

    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      RLock lock = switch (words[2]) {
        case "read" -> client.getReadWriteLock(words[3]).readLock();
        case "write" -> client.getReadWriteLock(words[3]).writeLock();
        case "fenced" -> client.getFencedLock(words[3]);
        default -> client.getLock(words[3]);
      };
      Object result = true;
      switch (words[1]) {
        case "try" -> result = lock.tryLock();
        case "lock" -> lock.lock();
        case "unlock" -> lock.unlock();
        default -> result = client.getFencedLock(words[3]).getToken();
      }
      System.out.println(words[0] + "=" + result);
    }
    client.shutdown();
  }
}
