<?php
// Two web servers share this file and one database. They differ only in the address at which they reach MySQL.
foreach (['DB_HOST', 'DB_NAME', 'DB_USER', 'DB_PASSWORD'] as $name) {
    define($name, getenv($name));
}
define('WP_HOME', getenv('SITE_URL'));
define('WP_SITEURL', WP_HOME);
define('DB_CHARSET', 'utf8mb4');
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
$table_prefix = 'wp_';

require_once ABSPATH . 'wp-settings.php';
