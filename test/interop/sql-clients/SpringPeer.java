package peer;

import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDateTime;
import java.util.Arrays;
import org.springframework.boot.CommandLineRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionTemplate;

/** A Spring Boot application that reads with Spring Data JPA's findById. peer.ts describes the commands. */
@SpringBootApplication
public class SpringPeer implements CommandLineRunner {
  private final Items items;
  private final EntityManager entities;
  private final PlatformTransactionManager transactions;
  private final JdbcTemplate jdbc;
  private TransactionStatus begun;

  SpringPeer(Items items, EntityManager entities, PlatformTransactionManager transactions, JdbcTemplate jdbc) {
    this.items = items;
    this.entities = entities;
    this.transactions = transactions;
    this.jdbc = jdbc;
  }

  public static void main(String[] args) {
    SpringApplication.run(
        SpringPeer.class,
        "--spring.datasource.url=jdbc:mysql://${DB_HOST}:${DB_PORT}/${DB_NAME}",
        "--spring.datasource.username=${DB_USER}",
        "--spring.datasource.password=${DB_PASSWORD}",
        "--spring.datasource.hikari.maximum-pool-size=1");
  }

  @Override
  public void run(String... args) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      var words = line.split(" ", 4);
      System.out.println(words[0] + "=" + obey(words[1], Integer.parseInt(words[2]), words[3]));
    }
  }

  private String obey(String verb, int id, String text) {
    switch (verb) {
      case "read":
        return read(id);
      case "rename":
        rename(id, text);
        return "done";
      case "begin":
        begun = transactions.getTransaction(TransactionDefinition.withDefaults());
        return "done";
      case "rollback":
        transactions.rollback(begun);
        return "done";
      case "run":
        jdbc.execute(text);
        return "done";
      default:
        var transaction = new TransactionTemplate(transactions);
        if (!verb.equals("repeatable")) transaction.setIsolationLevel(TransactionDefinition.ISOLATION_READ_COMMITTED);
        return transaction.execute(status -> {
          if (verb.equals("undone")) {
            rename(id, text);
            status.setRollbackOnly();
          }
          return read(id);
        });
    }
  }

  private String read(int id) {
    // Otherwise, in a transaction, Hibernate answers from its own memory.
    entities.clear();
    return items.findById(id).map(Item::toString).orElse("none");
  }

  private void rename(int id, String name) {
    var item = items.findById(id).orElseThrow();
    item.name = name;
    items.saveAndFlush(item);
  }
}

interface Items extends JpaRepository<Item, Integer> {}

@Entity
@Table(name = "item")
class Item {
  @Id int id;
  String name;
  String note;
  long big;
  BigDecimal price;
  double weight;
  byte[] photo;
  LocalDateTime made;
  Instant seen;
  Integer missing;

  @Override
  public String toString() {
    return Arrays.deepToString(new Object[] {id, name, note, big, price, weight, photo, made, seen, missing});
  }
}
