import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import java.net.URI;
import redis.clients.jedis.Jedis;

/** Reads three keys with each of Java's usual clients, from the URL in the first argument. */
public class Readers {
  public static void main(String[] args) {
    String[] keys = {"cache:shop:1", "cache:shop:9", "cache:shops:20"};
    try (var jedis = new Jedis(URI.create(args[0]))) {
      System.out.println("jedis " + jedis.get(keys[0]) + " " + jedis.mget(keys) + " " + jedis.exists(keys));
    }
    try (var pooled = redis.clients.jedis.RedisClient.create(URI.create(args[0]))) {
      System.out.println("pooled " + pooled.get(keys[0]) + " " + pooled.mget(keys) + " " + pooled.exists(keys));
    }
    try (var client = RedisClient.create(RedisURI.create(args[0])); var connection = client.connect()) {
      var lettuce = connection.sync();
      var values = lettuce.mget(keys).stream().map(value -> value.getValueOrElse(null)).toList();
      System.out.println("lettuce " + lettuce.get(keys[0]) + " " + values + " " + lettuce.exists(keys));
    }
  }
}
