import io.lettuce.core.TrackingArgs;
import io.lettuce.core.support.caching.CacheAccessor;
import io.lettuce.core.support.caching.ClientSideCaching;
import java.io.*;
import java.net.URI;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.*;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.csc.CacheConfig;

/**
 * Answers lines of "SERIAL KEY [DEL]" through a client's own cache. With DEL, it sends that first. The arguments are
 * "jedis" or "lettuce", and a URL.
 */
public class CachingReader {
  record Client(UnaryOperator<String> get, Consumer<String> del) {}

  public static void main(String[] args) throws IOException {
    var client = args[0].equals("jedis") ? jedis(URI.create(args[1])) : lettuce(args[1]);
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      if (words.length > 2) client.del.accept(words[1]);
      System.out.println(words[0] + "=" + client.get.apply(words[1]));
    }
  }

  static Client jedis(URI url) {
    var jedis = redis.clients.jedis.RedisClient.builder()
        .hostAndPort(url.getHost(), url.getPort())
        .clientConfig(DefaultJedisClientConfig.builder().resp3().socketTimeoutMillis(60_000).build())
        .cacheConfig(CacheConfig.builder().build())
        .build();
    return new Client(jedis::get, jedis::del);
  }

  static Client lettuce(String url) {
    var connection = io.lettuce.core.RedisClient.create(url).connect();
    var copies = CacheAccessor.forMap(new ConcurrentHashMap<String, String>());
    var cache = ClientSideCaching.enable(copies, connection, TrackingArgs.Builder.enabled());
    return new Client(cache::get, connection.sync()::del);
  }
}
