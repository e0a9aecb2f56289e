# Leads ordinary paths, such as /usr/bin/foo, to the files that were built for this machine's AMD GPU.
#
# A package such as foo-gfx90a keeps its files in a prefix, /usr/lib/MULTIARCH/rocm-targets/gfx90a, and declares its
# links in /usr/lib/MULTIARCH/rocm-links/foo/gfx90a. All of foo's targets form one group of update-alternatives, whose
# priorities are the order of the targets. This file makes the groups agree with the declarations and the GPUs.
# A fallback, such as foo-cpu, is one more target of that group, and is named for its flavour: cpu.
#
# Maintainer scripts run it as
#
#     perl helper.pl ACTION PACKAGE MULTIARCH 'TARGET...' OLD-VERSION
#
# where PACKAGE is foo, and the TARGETs are those whose files the calling package holds. The ACTIONs are at the end.
# /usr/bin/rocm-select loads it as a library. It needs only perl-base, since a preinst may count on nothing else.

use strict;
use warnings;
use List::Util qw(any first uniq);

my $FORMAT = 1;  # of the declarations
our $GPU_TABLE = __FILE__ =~ s/helper(?:[.]pl)?$/gpus/r;
my $ALTERNATIVES = '/etc/alternatives';
my $UNDO_FOLDER = '/var/lib/rocm-select';
my $SET_ASIDE = '.dpkg-remove';
my $EDITED = '.dpkg-edited';
# Scripts from dh-rocm 0.1 and 0.2 go by these two as well, so they cannot change.
my $FIRST_PRIORITY = 1999;
my $LOWEST_PLACED = 900;  # a target below this has no place in the order yet


# Files and programs. A path is as the installed system sees it, and on_disk() gives its name for this process.

sub on_disk {
	my ($path) = @_;
	return ($ENV{DPKG_ROOT} // '') . $path;
}

sub text_of {
	my ($file) = @_;
	open(my $input, '<', $file) or return '';
	local $/ = undef;
	my $text = <$input>;
	close($input);
	return $text // '';
}

sub names_in {
	my ($folder) = @_;
	opendir(my $listing, $folder) or return;
	my @names = sort grep { !m/^[.]/ } readdir($listing);
	return @names;
}

sub link_text {
	my ($path) = @_;
	return readlink(on_disk($path)) // '';
}

# Returns the lines that a program prints. Status 1 is no failure: with that, dpkg-query says that nothing matched.
sub output_of {
	my (@command) = @_;
	my $child = open(my $output, '-|') // die("cannot start $command[0]: $!\n");
	if ($child == 0) {
		open(STDERR, '>', '/dev/null') or exit(2);
		exec { $command[0] } @command or exit(2);
	}
	chomp(my @lines = <$output>);
	close($output) or $? == 1 << 8 or die("'@command' failed.\n");
	return @lines;
}

# Returns the fields of one deb822 stanza, by name.
sub fields_of {
	my ($stanza) = @_;
	return { $stanza =~ m/^([\w-]+): *(.*(?:\n[ ].*)*)/mg };
}

# Returns the words of a field. In a path, a space or any other odd byte is written as in a URL.
sub words_of {
	my ($value) = @_;
	return map { s/%([0-9A-F]{2})/chr(hex($1))/ger } split(' ', $value // '');
}

# Returns what dpkg knows of each package. The key has the architecture where dpkg's own output has it.
sub packages {
	my %packages;
	my $format = '${binary:Package}\t${Package}\t${db:Status-Status}\t${Provides}\t${Depends}\n';
	for my $line (output_of('dpkg-query', '--show', "--showformat=$format")) {
		my ($key, $name, $state, $provides, $depends) = split(/\t/, $line, -1);
		$packages{$key} = { name => $name, state => $state, provides => $provides, depends => $depends };
	}
	return %packages;
}

# Returns the conffiles that dpkg knows of, by path, also those that are obsolete or whose package was removed.
sub read_conffiles {
	my (%found, $package, $state);
	for my $line (output_of('dpkg-query', '--show', '--showformat=${Package} ${db:Status-Status}\n${Conffiles}\n')) {
		if (my ($path, $md5) = $line =~ m/^ (.*) ([0-9a-f]{32}|newconffile)(?: obsolete)?$/) {
			$found{$path} = { package => $package, md5 => $md5, is_removed => $state eq 'config-files' };
		} elsif ($line =~ m/^\S/) {
			($package, $state) = split(' ', $line);
		}
	}
	return \%found;
}

my $conffiles;

# Returns what dpkg knows of the conffile at a path, or nothing. Only a path in /etc is worth asking dpkg about.
sub conffile_at {
	my ($path) = @_;
	return if $path !~ m{^/etc/};
	$conffiles //= read_conffiles();
	return $conffiles->{$path};
}


# The machine

my %gpu_table;

sub gpu_table {
	if (!%gpu_table) {
		my @rows = grep { $_->{Target} } map { fields_of($_) } split(/\n\n/, text_of($GPU_TABLE))
			or die("cannot read $GPU_TABLE.\n");
		%gpu_table = map { $_->{Target} => $_ } @rows;
	}
	return \%gpu_table;
}

sub about {
	my ($target) = @_;
	return gpu_table()->{$target} // {};
}

# Returns the targets whose code a GPU can run, best first: its own, its generic one, and in Debian 13 a sibling's.
sub targets_serving {
	my ($gpu) = @_;
	my ($suite) = text_of(on_disk('/etc/os-release')) =~ m/^VERSION_CODENAME="?(\w+)/m;
	my $siblings = about($gpu)->{'Siblings-In-' . ($suite // '')};
	return uniq($gpu, words_of(about($gpu)->{Generic}), words_of($siblings));
}

sub target_of_version {
	my ($major, $minor, $stepping) = @_;
	return sprintf('gfx%d%x%x', $major, $minor, $stepping);
}

# Returns the GPUs that the kernel offers for compute, in the order in which the runtime counts them.
sub gpus {
	my $topology = $ENV{DH_ROCM_KFD_TOPOLOGY} || on_disk('/sys/class/kfd/kfd/topology');
	my $nodes = -d "$topology/nodes" ? "$topology/nodes" : $topology;
	my $has_device_files = !$ENV{DH_ROCM_KFD_TOPOLOGY} && -d on_disk('/dev');
	my @gpus;
	for my $node (sort { $a <=> $b } grep { m/^[0-9]+$/ && -f "$nodes/$_/properties" } names_in($nodes)) {
		my %property = text_of("$nodes/$node/properties") =~ m/^(\w+) ([0-9]{1,20})\s*$/mg;
		my $version = $property{gfx_target_version} // 0;  # 90010 is gfx90a, and 0 is a CPU
		next if $version == 0 || length($version) > 9;
		my @devices = ('/dev/kfd');
		push(@devices, "/dev/dri/renderD$property{drm_render_minor}") if $property{drm_render_minor};
		push(@gpus, {
			node => $node,
			hardware => target_of_version($version / 10_000, $version / 100 % 100, $version % 100),
			size => $property{simd_count} // 0,
			uuid => $property{unique_id} ? sprintf('GPU-%016X', $property{unique_id}) : '',
			devices => $has_device_files ? \@devices : [],
		});
	}
	return @gpus;
}

sub missing_device {
	my ($gpu) = @_;
	return first { !-e on_disk($_) } @{ $gpu->{devices} };
}

# Returns the GPUs with cards before integrated ones, and then the larger first.
sub best_first {
	my (@gpus) = @_;
	my %is_integrated = map { $_ => about($_)->{Integrated} ? 1 : 0 } map { $_->{hardware} } @gpus;
	my @sorted = sort {
		$is_integrated{ $a->{hardware} } <=> $is_integrated{ $b->{hardware} } || $b->{size} <=> $a->{size}
	} @gpus;
	return @sorted;
}

# Returns the GPUs to choose for. A container shows all of the host's in /sys, and can use those in its /dev. A chroot
# may have none there, and is then taken to be for the host.
sub machine_gpus {
	my @all = best_first(gpus());
	my @usable = grep { !missing_device($_) } @all;
	return map { $_->{hardware} } @usable if @usable;
	return map { $_->{hardware} } @all;
}

sub preference_file {
	return on_disk('/etc/rocm-targets/preferred');
}

sub is_gpu {
	my ($target) = @_;
	return scalar($target =~ m/\Agfx(?:[0-9]{2,3}[0-9a-f](?:-strict)?|[0-9-]+generic)\z/);
}

sub known_flavours {
	return uniq(qw(cpu opencl), map { declared($_, 'Fallbacks') } all_groups());
}

# Returns the target that the administrator has chosen for the whole machine, or an empty list.
sub preferred {
	return if !-f preference_file();
	my ($name) = (lc(text_of(preference_file())) =~ s/#.*//gr) =~ m/\A\s*(\S+)\s*\z/ or return;
	return $name if is_gpu($name) || any { $_ eq $name } known_flavours();
	return;
}

sub preference_problem {
	my ($file, $preferred) = (preference_file(), preferred());
	return if $preferred || !-e $file;
	return "Ignoring $file: it must hold one name, such as gfx90a. Correct it, or remove it.";
}

# Returns the targets that this machine should use, best first. One shell's variables play no part in that.
sub wanted_targets {
	return uniq(map { targets_serving($_) } preferred(), machine_gpus());
}

# A driver's file stays until its package is purged, and then names a library that is gone.
sub has_opencl_driver {
	my $folder = '/etc/OpenCL/vendors';
	my @files = grep { m/[.]icd$/ && -s on_disk($_) } map { "$folder/$_" } names_in(on_disk($folder));
	return any { !(conffile_at($_) // {})->{is_removed} } @files;
}


# Groups. A target's links are a hash by ordinary path, each with its name in update-alternatives and its file.

sub prefix_of {
	my ($group, $target) = @_;
	return "/usr/lib/$group->{multiarch}/rocm-targets/$target";
}

sub target_of {
	my ($path) = @_;
	return $path =~ m{^/usr/lib/[^/]+/rocm-targets/([^/]+)$} ? $1 : '';
}

my %groups;

# Returns a package's group, as update-alternatives has it now. It need not exist.
sub group {
	my ($package, $multiarch) = @_;
	my $name = "$package-$multiarch";
	return $groups{$name} //= read_registrations({ name => $name, package => $package, multiarch => $multiarch });
}

sub all_groups {
	my @found;
	for my $multiarch (names_in(on_disk('/usr/lib'))) {
		my @packages = map { names_in(on_disk("/usr/lib/$multiarch/$_")) } qw(rocm-selected rocm-links);
		push(@found, map { group($_, $multiarch) } uniq(sort @packages));
	}
	return @found;
}

# Reads the file of update-alternatives: that program has no lock, so rocm-select must not start it beside dpkg. The
# file has the mode, the master link, each slave's name and link, and each prefix with its priority and its files.
sub read_registrations {
	my ($group) = @_;
	my $database = $ENV{DPKG_ADMINDIR} // on_disk('/var/lib/dpkg');
	my ($mode, undef, @lines) = split(/\n/, text_of("$database/alternatives/$group->{name}"), -1);
	my (@slaves, %registered);
	while (my $name = shift(@lines)) {
		push(@slaves, { name => $name, link => shift(@lines) // '' });
	}
	while (my $prefix = shift(@lines)) {
		my ($priority, %links) = (shift(@lines));
		for my $slave (@slaves) {
			my $file = shift(@lines);
			$links{ $slave->{link} } = { name => $slave->{name}, file => $file } if $file;
		}
		$registered{ target_of($prefix) } = { priority => $priority // 0, links => \%links } if target_of($prefix);
	}
	$group->{slaves} = { map { $_->{link} => $_->{name} } @slaves };
	$group->{registered} = \%registered;
	$group->{selected} = link_text("$ALTERNATIVES/$group->{name}");  # the administrator may have added another path
	$group->{in_use} = target_of($group->{selected});
	$group->{is_manual} = ($mode // '') eq 'manual';
	$group->{order} = [grep { $registered{$_}{priority} >= $LOWEST_PLACED } by_priority($group)];
	return $group;
}

sub by_priority {
	my ($group) = @_;
	my $registered = $group->{registered};
	my @targets = sort { $registered->{$b}{priority} <=> $registered->{$a}{priority} || $a cmp $b } keys(%$registered);
	return @targets;
}

# Returns the declarations of the targets that are unpacked. Packages from dh-rocm 0.1 and 0.2 have none.
sub declarations {
	my ($group) = @_;
	if (!$group->{declarations}) {
		my $folder = on_disk("/usr/lib/$group->{multiarch}/rocm-links/$group->{package}");
		my @targets = grep { !m/[.]dpkg-/ } names_in($folder);  # not gfx90a.dpkg-new
		$group->{declarations} = { map { $_ => fields_of(text_of("$folder/$_")) } @targets };
	}
	return $group->{declarations};
}

# Returns the words of a field that is about the whole group, such as Targets.
sub declared {
	my ($group, $field) = @_;
	my $declarations = declarations($group);
	return uniq(map { words_of($_) } uniq(map { $declarations->{$_}{$field} // '' } sort keys(%$declarations)));
}

sub declared_groups {
	my ($group, $field) = @_;
	return map { group($_, $group->{multiarch}) } declared($group, $field);
}

sub has_fallback {
	my ($group, $flavour) = @_;
	return any { $_ eq $flavour } declared($group, 'Fallbacks');
}

# Returns the fallbacks that this machine can run, in their maintainer's order, whether or not they are installed.
sub usable_fallbacks {
	my ($group) = @_;
	return grep { $_ ne 'opencl' || has_opencl_driver() } declared($group, 'Fallbacks');
}

sub declared_links {
	my ($group, $target) = @_;
	my @words = words_of((declarations($group)->{$target} // {})->{Links});
	my %links;
	while (my ($link, $name, $file) = splice(@words, 0, 3)) {
		$links{$link} = { name => $name, file => $file };
	}
	return \%links;
}

sub is_understood {
	my ($group) = @_;
	return !any { ($_->{Format} // '') ne $FORMAT } values(%{ declarations($group) });
}

sub is_alternative {
	my ($path) = @_;
	return index(link_text($path), "$ALTERNATIVES/") == 0;
}

sub is_vacant {
	my ($path) = @_;
	return !lstat(on_disk($path)) && -d on_disk($path =~ s{/[^/]*$}{}r);
}

# Returns whether a group may have a link at this path. What dpkg, the administrator or another group has put there
# stays: while foo-gfx908 is still version 1, version 2 of foo-common may have a file where that declares a link.
sub may_link {
	my ($group, $link) = @_;
	if (!is_alternative($link)) {
		return 0 if !is_vacant($link);
		# To purge a conffile, dpkg follows links, and would delete the target's own file.
		return 0 if conffile_at($link);
	}
	return $group->{slaves}{$link} || !any { $_->{slaves}{$link} } all_groups();
}


# Deciding. A change is a target with its new priority and links, or with neither if it is to be taken out.

# Returns a group's targets, best first. These are the rules of the manual; a choice by hand outranks them all.
sub order_of {
	my ($group, @available) = @_;
	my @wanted = (wanted_targets(), usable_fallbacks($group));
	my @candidates;
	for my $library (declared_groups($group, 'Follows')) {
		if (!$library->{is_manual}) {
			push(@candidates, @{ $library->{order} });
		} elsif (!@{ $group->{order} }) {  # a choice by hand steers only the packages that come after it
			push(@candidates, $library->{in_use});
		}
	}
	push(@candidates, @{ $group->{order} });
	my %has_place = map { $_ => 1 } @wanted, @candidates;
	push(@candidates, used_elsewhere()) if any { !$has_place{$_} } @available;
	push(@candidates, declared($group, 'Targets'), by_priority($group), @available);
	my %is_available = map { $_ => 1 } @available;
	# A fallback that is not wanted cannot run here, so it comes last even if it is in use.
	my %is_fallback = map { $_ => 1 } declared($group, 'Fallbacks');
	return grep { $is_available{$_} } uniq(@wanted, (grep { !$is_fallback{$_} } @candidates), @candidates);
}

sub used_elsewhere {
	my @placed = grep { @{ $_->{order} } } all_groups();
	my @in_use = map { $_->{is_manual} ? $_->{in_use} : $_->{order}[0] } @placed;
	return (@in_use, map { @{ $_->{order} } } @placed);
}

# Returns the targets that are registered, although no package of the group has their files any more.
sub stale_targets {
	my ($group) = @_;
	my @undeclared = grep { !declarations($group)->{$_} } by_priority($group) or return;
	my %packages = packages();
	my %is_held;
	for my $line (output_of('dpkg-query', '--search', map { prefix_of($group, $_) } @undeclared)) {
		my ($owners, $prefix) = $line =~ m{^(.*): (/.*)$} or next;
		my @present = grep { $_ && $_->{state} ne 'config-files' } @packages{ split(/, /, $owners) };
		$is_held{ target_of($prefix) } ||= any { $_->{name} =~ m/^\Q$group->{package}\E(?:-gfx.*)?$/ } @present;
	}
	return grep { !$is_held{$_} } @undeclared;
}

# Returns the links that a target is to have. Those of an earlier release's package stay as they are.
sub links_for {
	my ($group, $target) = @_;
	return $group->{registered}{$target}{links} if !declarations($group)->{$target};
	my $links = declared_links($group, $target);
	delete(@$links{ grep { !may_link($group, $_) } keys(%$links) });
	return $links;
}

sub slave_options {
	my ($links) = @_;
	return map { ('--slave', $_, $links->{$_}{name}, $links->{$_}{file}) } sort keys(%$links);
}

# Returns whether the ordinary paths lead to a target's files. An interrupted run may have made only some of the links.
sub is_connected {
	my ($group, $target, $links) = @_;
	my %all = (%$links, master_link($group) => { name => $group->{name}, file => prefix_of($group, $target) });
	for my $link (keys(%all)) {
		my ($name, $file) = @{ $all{$link} }{qw(name file)};
		next if !-e on_disk($file);  # a conffile appears only when its package is configured
		next if !is_alternative($link) && !is_vacant($link);
		return 0 if link_text($link) ne "$ALTERNATIVES/$name" || link_text("$ALTERNATIVES/$name") ne $file;
	}
	return 1;
}

sub master_link {
	my ($group) = @_;
	return "/usr/lib/$group->{multiarch}/rocm-selected/$group->{package}";
}

# Returns the changes that make a group right. There are none if it is right already.
sub changes_for {
	my ($group) = @_;
	is_understood($group) or die("$group->{package} declares its links in a newer format. Upgrade rocm-select.\n");
	my %is_stale = map { $_ => 1 } stale_targets($group);
	# When P gives its files to parts, they are gone for a while. Any change then would cost a choice by hand.
	return if $group->{is_manual} && $is_stale{ $group->{in_use} } && is_another_to_come($group);
	my @available = grep { !$is_stale{$_} } uniq(by_priority($group), sort keys(%{ declarations($group) }));
	my @order = order_of($group, @available);
	my @priorities = uniq(map { $group->{registered}{$_}{priority} } @{ $group->{order} });
	my $is_in_order = "@order" eq "@{ $group->{order} }" && @priorities == @order;
	my $is_steered = $group->{is_manual} || ($group->{selected} && !$group->{in_use});
	my $to_be_used = $is_steered ? $group->{in_use} : $order[0];
	my @changes;
	for my $place (0 .. $#order) {
		my $target = $order[$place];
		my $now = $group->{registered}{$target};
		my $priority = $is_in_order ? $now->{priority} : $FIRST_PRIORITY - $place;
		my $links = links_for($group, $target);
		my $is_right = $now && $now->{priority} == $priority
			&& join("\n", slave_options($links)) eq join("\n", slave_options($now->{links}))
			&& ($target ne $to_be_used || is_connected($group, $target, $links));
		push(@changes, { target => $target, priority => $priority, links => $links }) if !$is_right;
	}
	push(@changes, map { { target => $_ } } sort keys(%is_stale));
	return @changes;
}

sub libraries_first {
	my (@unsorted) = @_;
	my %followed = map { $_->{name} => scalar(declared_groups($_, 'Follows')) } @unsorted;
	my @sorted = sort { $followed{ $a->{name} } <=> $followed{ $b->{name} } } @unsorted;
	return @sorted;
}


# Changing. Only maintainer scripts get here, so dpkg's lock is held.

my $has_changed_a_library;

sub apply_change {
	my ($group, $change) = @_;
	my ($prefix, $links) = (prefix_of($group, $change->{target}), $change->{links});
	my @words = ('--remove', $group->{name}, $prefix);
	@words = ('--install', master_link($group), $group->{name}, $prefix, $change->{priority}, slave_options($links))
		if $links;
	# update-alternatives deletes or replaces any link at a slave's path, even one that dpkg has unpacked there.
	my %others_links = map { $_ => link_text($_) } grep { -l on_disk($_) && !is_alternative($_) } keys(%{ $group->{slaves} });
	my $by_hand = $group->{is_manual} && $group->{in_use};
	break_loops($group);
	my $status = system('update-alternatives', '--quiet', @words);
	for my $link (grep { link_text($_) ne $others_links{$_} } keys(%others_links)) {
		unlink(on_disk($link));
		symlink($others_links{$link}, on_disk($link)) or die("cannot put back the link $link: $!\n");
	}
	$has_changed_a_library ||= any { m/[.]so\b/ } keys(%{ $group->{slaves} }), keys(%{ $links // {} });
	read_registrations($group);
	print("Your choice of $by_hand for $group->{package}, by update-alternatives, has gone with that target's files.\n")
		if $by_hand && !$group->{is_manual};
	$status == 0 or die("update-alternatives failed for $group->{name}.\n");
	return;
}

# When a file becomes shared, its place in the prefix becomes a link to its ordinary path, which may still lead to the
# prefix. update-alternatives would then fail for the whole group.
sub break_loops {
	my ($group) = @_;
	for my $name (values(%{ $group->{slaves} })) {
		my $link = on_disk("$ALTERNATIVES/$name");
		unlink($link) if !stat($link) && $!{ELOOP};
	}
	return;
}

# Makes the groups right. Trouble in another group than `$own` is a warning, so that it fails no innocent package.
sub sync {
	my ($own, @others) = @_;
	for my $group (libraries_first(uniq(@others, $own // ()))) {
		eval { apply_change($group, $_) for changes_for($group); 1 } and next;
		die($@) if $own && $group == $own;
		print {*STDERR} "rocm-select: warning: $@";
	}
	return;
}

sub sync_family {
	my ($group) = @_;
	return sync($group, declared_groups($group, 'Related'));
}

# Takes the links for which `$must_go` is true out of some targets of a group. `$record` is told of each beforehand.
sub release {
	my ($group, $targets, $must_go, $record) = @_;
	for my $target (@$targets) {
		my $now = $group->{registered}{$target} or next;
		my %links = %{ $now->{links} };
		my @going = grep { $must_go->($_) } sort keys(%links) or next;
		next if !-d on_disk(prefix_of($group, $target));  # it is stale, and cannot be registered again
		$record->(map { ['link', $group->{package}, $target, $_, @{ $links{$_} }{qw(name file)}] } @going) if $record;
		delete(@links{@going});
		apply_change($group, { target => $target, priority => $now->{priority}, links => \%links });
	}
	return;
}

sub take_out {
	my ($group, @targets) = @_;
	my %is_going = map { $_ => 1 } @targets;
	apply_change($group, { target => $_ }) for grep { $is_going{$_} } reverse(by_priority($group));
	return;
}


# Making way for a new version. Each step is written down before it is taken, so that it can be undone.

sub undo_file {
	my ($old_version) = @_;
	return on_disk("$UNDO_FOLDER/$ENV{DPKG_MAINTSCRIPT_PACKAGE}_$ENV{DPKG_MAINTSCRIPT_ARCH}_$old_version");
}

sub record_steps {
	my ($file, @steps) = @_;
	my @lines = map { join(' ', map { s{([^\w/.+-])}{sprintf('%%%02X', ord($1))}ger } @$_) . "\n" } @steps;
	mkdir(on_disk($UNDO_FOLDER));
	open(my $output, '>>', $file) or die("cannot write $file: $!\n");
	(print {$output} @lines) and $output->flush() and $output->sync() and close($output)
		or die("cannot write $file: $!\n");
	return;
}

# Returns the recorded steps, last first. A line that was cut short names a step that was not taken.
sub recorded_steps {
	my ($file) = @_;
	return reverse(map { [words_of($_)] } text_of($file) =~ m/^(.*)\n/mg);
}

sub forget_steps {
	my ($file) = @_;
	unlink($file);
	rmdir(on_disk($UNDO_FOLDER));
	return;
}

sub undo_steps {
	my ($file, $multiarch) = @_;
	my %released;
	for my $step (recorded_steps($file)) {
		my ($kind, @words) = @$step;
		if ($kind eq 'link') {
			my ($package, $target, $link, $name, $path) = @words;
			$released{"$package $target"}{$link} = { name => $name, file => $path };
		} elsif ($kind eq 'copy') {
			unlink(on_disk($words[0]));
		} elsif (is_vacant($words[0])) {
			rename(on_disk($words[0] . $SET_ASIDE), on_disk($words[0]));
		}
	}
	for my $key (sort keys(%released)) {
		my ($package, $target) = split(' ', $key);
		my $group = group($package, $multiarch);
		my $now = $group->{registered}{$target} or next;
		my %links = %{ $now->{links} };
		$links{$_} = $released{$key}{$_} for grep { may_link($group, $_) } keys(%{ $released{$key} });
		apply_change($group, { target => $target, priority => $now->{priority}, links => \%links });
	}
	return forget_steps($file);
}

# Deletes what was set aside, now that there is no way back.
sub finish_steps {
	my @own = grep { index($_, undo_file('')) == 0 } map { on_disk("$UNDO_FOLDER/$_") } names_in(on_disk($UNDO_FOLDER));
	for my $file (@own) {
		unlink(on_disk($_->[1] . $SET_ASIDE)) for grep { $_->[0] eq 'aside' } recorded_steps($file);
		forget_steps($file);
	}
	return;
}

sub set_aside {
	my ($path, $record) = @_;
	$record->(['aside', $path]);
	rename(on_disk($path), on_disk($path . $SET_ASIDE)) or die("cannot move $path out of the way: $!\n");
	return;
}

sub is_plain_file {
	my ($path) = @_;
	return -f on_disk($path) && !-l on_disk($path);
}

sub md5_of {
	my ($path) = @_;
	my ($line) = output_of('md5sum', on_disk($path));
	return ($line // '') =~ m/([0-9a-f]{32})/ ? $1 : '';
}

# dh-rocm 0.1 kept a target's files for /etc in its prefix, where dpkg would overwrite the administrator's edits.
sub save_edits {
	my ($multiarch, $record, @owners) = @_;
	my $prefixes = "/usr/lib/$multiarch/rocm-targets";
	return if !any { -d on_disk("$prefixes/$_/etc") } names_in(on_disk($prefixes));
	my %packages = packages();
	my %is_owner = map { $_ => 1 } @owners;
	for my $package (grep { $is_owner{ $packages{$_}{name} } } sort keys(%packages)) {
		my @sums = eval { output_of('dpkg-query', '--control-show', $package, 'md5sums') } or next;
		for my $line (@sums) {
			my ($md5, $target, $name) = "$line" =~ m{^(\w+)  \Q@{[ substr($prefixes, 1) ]}\E/([^/]+)/etc/(.+)$} or next;
			my ($path, $copy) = ("$prefixes/$target/etc/$name", "/etc/rocm-targets/$target/$name$EDITED");
			next if !is_plain_file($path) || md5_of($path) eq $md5 || -e on_disk($copy);
			$record->(['copy', $copy]);
			system('mkdir', '-p', on_disk($copy =~ s{/[^/]*$}{}r)) == 0 and system('cp', '-p', on_disk($path), on_disk($copy)) == 0
				or die("cannot save your edits of $path.\n");
			print("Your edits of $path are saved in /etc/rocm-targets/$target.\n");
		}
	}
	return;
}

# Puts saved edits in the place of the new conffile, which stays beside it as dpkg would leave it.
sub restore_edits {
	my ($path) = @_;
	my $file = on_disk($path);
	return if !-f "$file$EDITED";
	rename($file, "$file.dpkg-dist");
	rename("$file$EDITED", $file) or die("cannot move $path$EDITED to $path: $!\n");
	return;
}


# Telling the user

sub to_use {
	my ($target, $command) = @_;
	return "to use $target, run: sudo $command";
}

sub to_install {
	my ($target, @packages) = @_;
	return to_use($target, "apt install @packages");
}

my $native_architecture;

# Returns a group's package as apt takes it, which is with the architecture if that is a foreign one.
sub apt_name {
	my ($group) = @_;
	($native_architecture) = output_of('dpkg', '--print-architecture') if !$native_architecture;
	return join(':', $group->{package}, grep { $_ ne $native_architecture } declared($group, 'Architecture'));
}

# Returns the packages that hold a group's targets, by target. Only a group with fallbacks declares them.
sub holders {
	my ($group) = @_;
	return { map { split(/=/) } declared($group, 'Packages') };
}

# Returns the package that has one of a group's targets, as apt takes it.
sub package_for {
	my ($group, $target) = @_;
	my $holder = holders($group)->{$target} // "$group->{package}-$target";
	return apt_name($group) =~ s/^[^:]+/$holder/r;
}

# Returns the best target that was built for this machine, whether or not it is installed, or nothing.
sub best_built {
	my ($group) = @_;
	my %is_built = map { $_ => 1 } declared($group, 'Targets'), declared($group, 'Fallbacks');
	return first { $is_built{$_} } wanted_targets(), usable_fallbacks($group);
}

# Returns whether a group uses a fallback that runs here, and has no better build for this machine's GPU.
sub is_content_with_fallback {
	my ($group) = @_;
	return 0 if !has_fallback($group, $group->{in_use});
	my $runs = any { $_ eq $group->{in_use} } preferred(), usable_fallbacks($group);
	return $runs && has_fallback($group, best_built($group));
}

# Returns one line if a family and its related ones do not all use this machine's target, or do not agree.
sub advice {
	my ($group) = @_;
	my @related = grep { $_->{in_use} && !is_content_with_fallback($_) } declared_groups($group, 'Related') or return;
	my ($preferred) = grep { is_gpu($_) } preferred();
	my ($needed) = ($preferred // (), machine_gpus());
	my %serves = map { $_ => 1 } $needed ? targets_serving($needed) : ();
	my ($by_hand) = map { $_->{in_use} } grep { $_->{is_manual} } @related;
	my ($best) = grep { defined } map { best_built($_) } @related;
	my @in_use = uniq(map { $_->{in_use} } @related);
	return if @in_use == 1 && ($by_hand || !($needed || $best) || $serves{ $in_use[0] });

	my $goal = $by_hand // $best // $in_use[0];
	my $line = join(', ', map { apt_name($_) . " uses $_->{in_use}" } @related);
	$line .= $preferred ? "; /etc/rocm-targets/preferred names $needed" : "; this machine needs $needed" if $needed;
	$line .= '; this machine has no AMD GPU' if !$needed && $best;
	$line .= '. There is no build for it' if $needed && !$by_hand && !$serves{$goal};
	@related = grep { has_fallback($_, $goal) } @related if !is_gpu($goal);
	if (my @lacking = grep { !$_->{registered}{$goal} } @related) {
		return "$line. " . ucfirst(to_install($goal, map { package_for($_, $goal) } @lacking));
	}
	my $astray = first { $_->{in_use} ne $goal } @related or return "$line.";
	return "$line. " . ucfirst(to_use($goal, "update-alternatives --config $astray->{name}"));
}

# Returns whether dpkg has yet to configure a package of this family or of a related one, which then has the last word.
sub is_another_to_come {
	my ($group) = @_;
	my @names = map { ($_->{package}, values(%{ holders($_) })) } $group, declared_groups($group, 'Related');
	my $families = join('|', map { quotemeta } @names);
	my %packages = packages();
	return any { $_->{state} eq 'unpacked' && $_->{name} =~ m/^(?:$families)(?:-common|-gfx[0-9].*)?$/ } values(%packages);
}

sub report_blocked {
	my ($group, @links) = @_;
	for my $link (grep { !may_link($group, $_) } @links) {
		my ($cause, $command) = ("is not $group->{package}'s link", "sudo apt reinstall $ENV{DPKG_MAINTSCRIPT_PACKAGE}");
		if (my $conffile = conffile_at($link)) {
			my $owner = $conffile->{package};
			$cause = "is still a configuration file of $owner";
			$command = "sudo apt purge $owner && $command" if $conffile->{is_removed};
			$command .= " $owner" if !$conffile->{is_removed} && $owner ne $ENV{DPKG_MAINTSCRIPT_PACKAGE};
		} elsif (!lstat(on_disk($link))) {
			next;
		}
		print("$link $cause, so it stays as it is for every GPU. To use each GPU's own file, move it away and run: $command\n");
	}
	return;
}


# The actions of the maintainer scripts

# preinst: makes way for the package's files. Standard input has a stanza that says what its new version has.
sub prepare {
	my ($group, $targets, $old_version) = @_;
	my $new = fields_of(do { local $/ = undef; readline(*STDIN) } // '');
	my $file = undo_file($old_version);
	undo_steps($file, $group->{multiarch}) if -e $file;  # dpkg was killed in an earlier attempt
	my $record = sub { record_steps($file, @_) };
	my %is_link = map { $_ => 1 } words_of($new->{Links});
	my %is_folder = map { $_ => 1 } words_of($new->{Folders});
	my %is_shared = map { $_ => 1 } words_of($new->{'Shared-Files'});
	my @replaced = words_of($new->{Replaces});
	save_edits($group->{multiarch}, $record, $ENV{DPKG_MAINTSCRIPT_PACKAGE}, $group->{package}, @replaced);

	# A link that is no longer per-target must go now, or update-alternatives would later delete what takes its place.
	# A part answers for its own target. P and P-common answer for all, whichever of them held the files before.
	my $is_part = $ENV{DPKG_MAINTSCRIPT_PACKAGE} ne $group->{package} && @$targets;
	my @affected = $is_part ? @$targets : by_priority($group);
	release($group, \@affected, sub { !$is_link{ $_[0] } }, $record);
	release($group, [by_priority($group)], sub { $is_folder{ $_[0] } }, $record);
	for my $other (map { group($_, $group->{multiarch}) } @replaced) {
		release($other, [by_priority($other)], sub { $is_link{ $_[0] } || $is_folder{ $_[0] } || $is_shared{ $_[0] } }, $record);
	}
	# Where a prefix has a link in the place of a new folder, dpkg would unpack files through it.
	for my $prefix (map { prefix_of($group, $_) } @$targets) {
		for my $folder (map { $prefix . s{^/usr(?=/|$)}{}r } sort keys(%is_folder)) {
			set_aside($folder, $record) if -l on_disk($folder) && $folder ne $prefix;
		}
	}
	# A conffile that becomes per-target makes way for a link, unless the administrator has edited it.
	for my $path (grep { is_plain_file($_) } sort keys(%is_link)) {
		my $conffile = conffile_at($path) or next;
		next if $conffile->{package} ne $ENV{DPKG_MAINTSCRIPT_PACKAGE};
		set_aside($path, $record) if md5_of($path) eq $conffile->{md5};
	}
	return;
}

# postinst configure: connects the ordinary paths, and says if they do not lead to this machine's GPU.
sub configure {
	my ($group, $targets) = @_;
	my %own;
	for my $links (map { declared_links($group, $_) } @$targets) {
		restore_edits($_) for grep { m{^/etc/} } map { $_->{file} } values(%$links);
		%own = (%own, %$links);
	}
	release($_, [by_priority($_)], sub { $own{ $_[0] } }) for declared_groups($group, 'Replaces');
	sync_family($group);
	finish_steps();
	report_blocked($group, sort keys(%own));
	my @lines = (preference_problem(), advice($group));
	print(map { "$_\n" } @lines) if @lines && !is_another_to_come($group);
	return;
}

# postrm abort-install and abort-upgrade: dpkg has put the old files back, and the links follow.
sub undo {
	my ($group, undef, $old_version) = @_;
	undo_steps(undo_file($old_version), $group->{multiarch});
	# The old version's postinst runs next. That of dh-rocm 0.1 resets its priority, which rocm-select then mends.
	system('dpkg-trigger', '--no-await', 'rocm-select-update');
	return sync_family($group);
}

# prerm remove: takes the links away while the files are there, so that dpkg can remove their folders.
sub disconnect {
	my ($group, $targets) = @_;
	return take_out($group, @$targets);
}

# postrm remove: dpkg skips prerm for a package that is only unpacked. And another may hold these targets now.
sub clean_up {
	my ($group, $targets) = @_;
	take_out($group, grep { !declarations($group)->{$_} } @$targets);
	finish_steps();
	return sync_family($group);
}

sub main {
	my ($action, $package, $multiarch, $targets, $old_version) = @_;
	my %actions = (
		'prepare' => \&prepare,
		'configure' => \&configure,
		'reconnect' => \&sync_family,  # postinst abort-*, and postrm purge, where a conffile makes way for a link
		'undo' => \&undo,
		'disconnect' => \&disconnect,
		'clean-up' => \&clean_up,
	);
	if (($action // '') eq 'sync-all') {  # only rocm-select's own postinst reaches every source's groups
		print(map { "$_\n" } preference_problem());
		sync(undef, all_groups());
	} elsif ($actions{ $action // '' } && defined($old_version) && $ENV{DPKG_MAINTSCRIPT_PACKAGE}) {
		$actions{$action}->(group($package, $multiarch), [split(' ', $targets)], $old_version);
	} else {
		die("this helper is for maintainer scripts. See rocm-select(1).\n");
	}
	system('dpkg-trigger', '--no-await', 'ldconfig') if $has_changed_a_library;
	return;
}

if (!caller()) {
	eval { main(@ARGV); 1 } or die("rocm-select: $@");
}

1;
