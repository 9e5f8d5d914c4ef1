import com.zaxxer.hikari.HikariDataSource;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Keeps HikariCP pools at work, with their default settings, until its input ends. It then prints for each how much it did and
 * how much failed. Its arguments are a JDBC URL, a user and a password.
 */
public class PoolLoad {
  static final int CONNECTIONS = 4;
  static final AtomicInteger ids = new AtomicInteger();
  static final Map<String, AtomicInteger> counts = new ConcurrentSkipListMap<>();
  static volatile boolean running = true;

  interface Work {
    void run(HikariDataSource pool) throws Exception;
  }

  public static void main(String[] args) throws Exception {
    var threads = new ArrayList<Thread>();
    threads.addAll(start(args, "spring", 5, PoolLoad::springTransaction));
    threads.addAll(start(args, "jdbc", 5, PoolLoad::jdbcTransaction));
    threads.addAll(start(args, "busyReads", 5, PoolLoad::read));
    threads.addAll(start(args, "rareReads", 700, PoolLoad::read));
    System.out.println("started");
    System.in.readAllBytes();
    running = false;
    for (var thread : threads) thread.join();
    counts.forEach((name, count) -> System.out.println("count " + name + " " + count));
    System.exit(0);
  }

  static List<Thread> start(String[] args, String name, int pauseMs, Work work) throws Exception {
    var pool = new HikariDataSource();
    pool.setJdbcUrl(args[0]);
    pool.setUsername(args[1]);
    pool.setPassword(args[2]);
    pool.setMaximumPoolSize(CONNECTIONS);
    work.run(pool);
    var threads = new ArrayList<Thread>();
    for (int index = 0; index < CONNECTIONS; index++) {
      var thread = new Thread(() -> {
        while (running) {
          try {
            Thread.sleep(pauseMs);
            work.run(pool);
            count(name + ".done");
          } catch (Exception error) {
            count(name + ".failed");
          }
        }
      });
      thread.start();
      threads.add(thread);
    }
    return threads;
  }

  static void count(String name) {
    counts.computeIfAbsent(name, unused -> new AtomicInteger()).incrementAndGet();
  }

  static void read(HikariDataSource pool) {
    new JdbcTemplate(pool).queryForObject("SELECT name FROM author WHERE id = 1", String.class);
  }

  static void springTransaction(HikariDataSource pool) {
    new TransactionTemplate(new DataSourceTransactionManager(pool)).executeWithoutResult(status -> {
      count("begun");
      read(pool);
      new JdbcTemplate(pool).update("INSERT INTO ledger VALUES (?)", ids.incrementAndGet());
    });
  }

  static void jdbcTransaction(HikariDataSource pool) throws Exception {
    try (var connection = pool.getConnection()) {
      connection.setAutoCommit(false);
      count("begun");
      Thread.sleep(5);
      connection.createStatement().executeUpdate("INSERT INTO ledger VALUES (" + ids.incrementAndGet() + ")");
      connection.commit();
    }
  }
}
