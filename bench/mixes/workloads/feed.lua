-- A social feed. A post changes the timeline of everyone who follows its author.

local MEMBERS, POSTS = 2000, 20000

local function timeline()
  local member = skewed(MEMBERS)
  query("SELECT name, bio FROM member WHERE id = %d", member)
  query([[SELECT post.id, member.name, body FROM follow JOIN post ON post.author = follow.followed
    JOIN member ON member.id = post.author WHERE follower = %d ORDER BY post.id DESC LIMIT 20]], member)
end

local function profile()
  local member = skewed(MEMBERS)
  query("SELECT name, bio FROM member WHERE id = %d", member)
  query("SELECT COUNT(*) FROM follow WHERE followed = %d", member)
  query("SELECT id, body FROM post WHERE author = %d ORDER BY id DESC LIMIT 10", member)
end

local function thread()
  local post = skewed(POSTS)
  query("SELECT member.name, body, likes FROM post JOIN member ON member.id = post.author WHERE post.id = %d", post)
  query([[SELECT member.name, body FROM reply JOIN member ON member.id = reply.author WHERE post = %d
    ORDER BY reply.id DESC LIMIT 10]], post)
end

local function like()
  query("UPDATE post SET likes = likes + 1 WHERE id = %d", skewed(POSTS))
end

local function reply()
  query("INSERT INTO reply (post, author, body) VALUES (%d, %d, 'Well said.')", skewed(POSTS), skewed(MEMBERS))
end

local function publish()
  query("INSERT INTO post (author, body, likes) VALUES (%d, REPEAT(MD5(%d), 4), 0)", uniform(MEMBERS), uniform(1e9))
end

local function follow()
  query("INSERT INTO follow VALUES (%d, %d) ON DUPLICATE KEY UPDATE followed = followed", uniform(MEMBERS), uniform(MEMBERS))
end

return {
  tables = {
    "CREATE TABLE member (id INT PRIMARY KEY, name VARCHAR(40), bio VARCHAR(100))",
    "CREATE TABLE follow (follower INT, followed INT, PRIMARY KEY (follower, followed), KEY (followed))",
    "CREATE TABLE post (id INT AUTO_INCREMENT PRIMARY KEY, author INT, body VARCHAR(280), likes INT, KEY (author))",
    "CREATE TABLE reply (id INT AUTO_INCREMENT PRIMARY KEY, post INT, author INT, body VARCHAR(280), KEY (post), KEY (author))",
    fill("member", MEMBERS, "n", "CONCAT('Member ', n)", "MD5(n)"),
    fill("follow", 10 * MEMBERS, "(n - 1) DIV 10 + 1", "n * 197 % " .. (MEMBERS - 1) .. " + 1"),
    fill("post", POSTS, "n", scattered("author", MEMBERS), "REPEAT(MD5(n), 4)", 0),
    fill("reply", POSTS, "n", scattered("post", POSTS), scattered("replier", MEMBERS), "MD5(n)"),
  },
  reads = { { 45, timeline }, { 25, profile }, { 30, thread } },
  writes = { { 55, like }, { 20, reply }, { 20, publish }, { 5, follow } },
}
