// What a blog's owner and its readers do, through the forms and the REST API that a browser would use.

import { cookiesFrom, failure, type Visit } from "../php-sites/visit.ts";

const OWNER = { name: "owner", password: "a long test password", email: "owner@example.com" };
/** WordPress lists ten posts on a page, so these fill three pages. */
const POSTS = 24;

export interface Owner {
  /** Creates or changes something, as the editor does, and gives its id. */
  readonly save: (route: string, fields: Readonly<Record<string, string | number>>) => Promise<number>;
  readonly remove: (route: string) => Promise<void>;
}

export interface Blog {
  readonly owner: Owner;
  /** Their ids, oldest first. */
  readonly posts: readonly number[];
  /** A page of each kind that a reader can ask for. */
  readonly paths: readonly string[];
}

/** Runs WordPress's installer, logs in, and publishes posts with a category, a tag and comments. */
export async function installBlog(visit: Visit): Promise<Blog> {
  const form = {
    weblog_title: "Noodles",
    user_name: OWNER.name,
    admin_password: OWNER.password,
    admin_password2: OWNER.password,
    admin_email: OWNER.email,
  };
  const installed = await visit("/wp-admin/install.php?step=2", { form });
  if (!installed.text.includes("Success!")) throw failure("The installer", installed);

  const owner = await logIn(visit);
  const category = await owner.save("categories", { name: "Soups" });
  await owner.save("tags", { name: "Quick" }).then((tag) => owner.save("posts/1", { tags: tag }));
  const posts: number[] = [];
  for (let day = 1; day <= POSTS; day++) {
    const date = `2020-01-${String(day).padStart(2, "0")}T12:00:00`;
    const post = await owner.save("posts", {
      title: `Recipe ${day}`,
      content: `<p>Boil the noodles 🍜 for ${day} minutes.</p>`,
      date,
      status: "publish",
      ...(day % 2 === 0 && { categories: category }),
    });
    // These are dated too. WordPress refuses a reader's comment within 15 s of another from the same address.
    if (day % 8 === 0) await owner.save("comments", { post, date, content: `A note on recipe ${day}` });
    posts.push(post);
  }
  const paths = [
    "/",
    "/?paged=2",
    "/?paged=3",
    "/?p=1",
    `/?p=${posts[0]}`,
    `/?p=${posts.at(-1)}`,
    "/?page_id=2",
    `/?cat=${category}`,
    "/?tag=quick",
    "/?m=202001",
    "/?s=noodles",
    "/?feed=rss2",
  ];
  return { owner, posts, paths };
}

/** Sends the comment form as a reader who is not logged in. Gives the id of the comment, which awaits approval. */
export async function leaveComment(visit: Visit, post: number, comment: string): Promise<number> {
  const form = { comment_post_ID: String(post), author: "Ann", email: "ann@example.com", comment };
  const page = await visit("/wp-comments-post.php", { form });
  const id = /#comment-(\d+)$/.exec(page.headers.location ?? "")?.[1];
  if (id === undefined) throw failure("The comment form", page);
  return Number(id);
}

async function logIn(visit: Visit): Promise<Owner> {
  const login = await visit("/wp-login.php", { form: { log: OWNER.name, pwd: OWNER.password } });
  if (login.status !== 302) throw failure("The login", login);
  const cookie = cookiesFrom(login);
  const nonce = await visit("/wp-admin/admin-ajax.php?action=rest-nonce", { headers: { cookie } });

  const send = async (method: string, route: string, form: Record<string, string>): Promise<number> => {
    const headers = { cookie, "x-wp-nonce": nonce.text, "x-http-method-override": method };
    const page = await visit(`/?rest_route=/wp/v2/${route}`, { form, headers });
    if (page.status >= 300) throw failure(`${method} ${route}`, page);
    return (JSON.parse(page.text) as { id: number }).id;
  };
  return {
    save: (route, fields) =>
      send("POST", route, Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, String(value)]))),
    async remove(route) {
      await send("DELETE", route, {});
    },
  };
}
