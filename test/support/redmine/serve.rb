# Serves the copy of Redmine in which this file lies, on the loopback port that PORT names.
Dir.chdir(__dir__)
require_relative "config/environment"
require "rack/handler/webrick"

# Otherwise each page would wait 40 ms for an acknowledgement.
no_delay = ->(socket) { socket.setsockopt(Socket::IPPROTO_TCP, Socket::TCP_NODELAY, 1) }
Rack::Handler::WEBrick.run(Rails.application, Host: "127.0.0.1", Port: ENV["PORT"], AccessLog: [], AcceptCallback: no_delay)
