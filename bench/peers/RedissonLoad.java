import java.io.*;
import java.util.*;
import java.util.concurrent.atomic.AtomicLong;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.config.Config;

/** Takes lines of "id kind holders names ms". It locks and unlocks for that long, and prints "id=pairs a second". */
public class RedissonLoad {
  public static void main(String[] args) throws Exception {
    var config = new Config();
    config.useSingleServer().setAddress(args[0]);
    var client = Redisson.create(config);
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      long startedAt = System.currentTimeMillis(), end = startedAt + Long.parseLong(words[4]);
      var pairs = new AtomicLong();
      var threads = new ArrayList<Thread>();
      for (int holder = 0; holder < Integer.parseInt(words[2]); holder++) {
        String name = "redisson:" + words[1] + holder % Integer.parseInt(words[3]);
        RLock lock = words[1].equals("read") ? client.getReadWriteLock(name).readLock() : client.getLock(name);
        threads.add(new Thread(() -> {
          for (; System.currentTimeMillis() < end; pairs.incrementAndGet()) {
            lock.lock();
            lock.unlock();
          }
        }));
      }
      threads.forEach(Thread::start);
      for (var thread : threads) thread.join();
      System.out.println(words[0] + "=" + pairs.get() * 1000 / (System.currentTimeMillis() - startedAt));
    }
  }
}
