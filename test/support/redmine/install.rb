# Creates Redmine's tables and fills them, with the same content each time. The last line printed is the admin's API key.
Dir.chdir(__dir__)
# In a process of its own, because the models would remember the columns that they saw half way through the migrations.
system("rake", "db:migrate", "VERBOSE=false", exception: true)
require_relative "config/environment"
Redmine::DefaultData::Loader.load("en")
Setting.rest_api_enabled = "1"
Setting.notified_events = []

random = Random.new(1)
admin = User.find_by!(login: "admin")
admin.update!(must_change_passwd: false)
User.current = admin
cooks = (1..5).map { |n| User.create!(login: "cook#{n}", firstname: "Cook", lastname: "No#{n}", mail: "cook#{n}@example.com") }

%w[soups salads].each do |name|
  project = Project.create!(name: name.capitalize, identifier: name, description: "All about #{name}.")
  cooks.each { |cook| Member.create!(project: project, user: cook, roles: [Role.givable.first]) }
  versions = (1..3).map { |n| Version.create!(project: project, name: "Menu #{n}") }
  (1..50).each do |n|
    issue = Issue.create!(project: project, tracker: project.trackers.to_a.sample(random: random), subject: "Recipe #{n}",
      description: "Boil the noodles 🍜 for #{n} minutes.", author: cooks.sample(random: random),
      assigned_to: cooks.sample(random: random), fixed_version: versions.sample(random: random))
    random.rand(3).times { |note| Journal.create!(journalized: issue, user: cooks.sample(random: random), notes: "Tasting #{note}") }
  end
  News.create!(project: project, author: admin, title: "New #{name}", description: "The menu has changed.")
  page = WikiPage.new(wiki: project.reload.wiki, title: "Wiki")
  page.save_with_content(WikiContent.new(author: admin, text: "Start with #1 and #2.")) or raise "The wiki page was not saved."
end
puts admin.api_key
