<?php
// Two web servers share the installer's settings and one database. They differ only in the address at which they reach MySQL.
require __DIR__ . '/LocalSettings.php';
$wgDBserver = getenv('DB_HOST') ?: $wgDBserver;
$wgServer = getenv('SITE_URL') ?: $wgServer;

// Debian's own folders and logs belong to the machine's wiki.
$wgCacheDirectory = __DIR__ . '/cache';
$wgUploadDirectory = __DIR__ . '/images';
$wgDBerrorLog = __DIR__ . '/errors.log';
$wgDebugLogGroups = ['exception' => $wgDBerrorLog, 'fatal' => $wgDBerrorLog];
