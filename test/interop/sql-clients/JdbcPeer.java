package peer;

import com.zaxxer.hikari.HikariDataSource;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * MySQL's or MariaDB's Connector/J behind HikariCP. peer.ts describes the commands.
 * The arguments are the URL's scheme, the driver's options, and the timeout of a read in seconds, or 0 for none.
 */
public class JdbcPeer {
  static int timeoutSeconds;

  public static void main(String[] args) throws Exception {
    timeoutSeconds = Integer.parseInt(args[2]);
    var env = System.getenv();
    try (var pool = new HikariDataSource()) {
      pool.setJdbcUrl("jdbc:%s://%s:%s/%s?%s".formatted(args[0], env.get("DB_HOST"), env.get("DB_PORT"), env.get("DB_NAME"), args[1]));
      pool.setUsername(env.get("DB_USER"));
      pool.setPassword(env.get("DB_PASSWORD"));
      pool.setMaximumPoolSize(1);
      var input = new BufferedReader(new InputStreamReader(System.in));
      Connection connection = null;
      for (String line; (line = input.readLine()) != null; ) {
        var words = line.split(" ", 4);
        if (connection == null) connection = pool.getConnection();
        var reply = obey(connection, words[1], Integer.parseInt(words[2]), words[3]);
        var staysInTransaction = !connection.getAutoCommit() && List.of("begin", "read", "rename").contains(words[1]);
        if (!staysInTransaction) {
          connection.close();
          connection = null;
        }
        System.out.println(words[0] + "=" + reply);
      }
    }
  }

  static String obey(Connection connection, String verb, int id, String text) throws SQLException {
    switch (verb) {
      case "read":
        return read(connection, id);
      case "rename":
        return rename(connection, id, text);
      case "begin":
        connection.setAutoCommit(false);
        return "done";
      case "rollback":
        connection.rollback();
        return "done";
      case "run":
        try (var statement = connection.createStatement()) {
          statement.execute(text);
          return "done";
        }
      default:
        if (!verb.equals("repeatable")) connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        connection.setAutoCommit(false);
        if (verb.equals("undone")) rename(connection, id, text);
        var row = read(connection, id);
        if (verb.equals("undone")) connection.rollback();
        else connection.commit();
        return row;
    }
  }

  static String read(Connection connection, int id) throws SQLException {
    try (var statement = connection.prepareStatement("SELECT * FROM item WHERE id = ?")) {
      statement.setQueryTimeout(timeoutSeconds);
      statement.setInt(1, id);
      var rows = statement.executeQuery();
      var columns = rows.getMetaData();
      var cells = new ArrayList<Object>();
      while (rows.next()) {
        for (int at = 1; at <= columns.getColumnCount(); at++) {
          cells.add(columns.getColumnLabel(at) + " " + columns.getColumnTypeName(at));
          cells.add(rows.getObject(at));
        }
      }
      return Arrays.deepToString(cells.toArray());
    }
  }

  static String rename(Connection connection, int id, String name) throws SQLException {
    try (var statement = connection.prepareStatement("UPDATE item SET name = ? WHERE id = ?")) {
      statement.setString(1, name);
      statement.setInt(2, id);
      statement.executeUpdate();
      return "done";
    }
  }
}
