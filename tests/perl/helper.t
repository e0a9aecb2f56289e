# Unit tests of rocm-select/helper.pl. tests/unit/test_helper.py runs them, with the table of GPUs as the argument.

use strict;
use warnings;
use File::Basename qw(dirname);
use File::Path qw(make_path);
use File::Temp qw(tempdir);
use FindBin;
use Test::More;

require("$FindBin::Bin/../../rocm-select/helper.pl");  ## no critic (RequireBarewordIncludes)
our $GPU_TABLE = shift(@ARGV);

# The helper remembers each group that it has read, so every test names its own.
sub on_a_new_machine {
	my ($name, $test) = @_;
	local $ENV{DPKG_ROOT} = tempdir(CLEANUP => 1);
	return subtest($name, $test);
}

sub put {
	my ($path, $text) = @_;
	make_path(dirname(on_disk($path)));
	open(my $output, '>', on_disk($path)) or die("$path: $!\n");
	print {$output} $text;
	return close($output);
}

sub put_link {
	my ($path, $text) = @_;
	make_path(dirname(on_disk($path)));
	return symlink($text, on_disk($path));
}

# Takes a version and a size for each GPU.
sub plug_in {
	my (@words) = @_;
	my $node = 0;
	while (my ($version, $size) = splice(@words, 0, 2)) {
		$node++;
		put("/sys/class/kfd/kfd/topology/nodes/$node/properties",
			"simd_count $size\ngfx_target_version $version\ndrm_render_minor " . (127 + $node) . "\n");
	}
	return;
}

# Writes a group's file as update-alternatives would, with the targets best first and one slave.
sub register {
	my ($package, $mode, $in_use, @targets) = @_;
	my $text = "$mode\n/usr/lib/ma/rocm-selected/$package\nslave-$package\n/usr/$package\n\n";
	my $priority = 1999;
	$text .= join("\n", "/usr/lib/ma/rocm-targets/$_", $priority--, "/usr/lib/ma/rocm-targets/$_/$package", '') for @targets;
	put("/var/lib/dpkg/alternatives/$package-ma", "$text\n");
	put_link("/etc/alternatives/$package-ma", "/usr/lib/ma/rocm-targets/$in_use");
	put_link("/usr/lib/ma/rocm-selected/$package", "/etc/alternatives/$package-ma");
	return;
}

sub declare {
	my ($package, $fields, @targets) = @_;
	put("/usr/lib/ma/rocm-links/$package/$_", "Format: 1\nTargets: gfx906 gfx908 gfx90a gfx1030\n$fields") for @targets;
	return;
}

sub best_of {
	my ($package) = @_;
	return (order_of(group($package, 'ma'), qw(gfx1030 gfx906 gfx908 gfx90a)))[0];
}

subtest('a stanza may have several lines to a field, and odd bytes in a path' => sub {
	my $fields = fields_of("Format: 1\nLinks:\n /a%20b x\n /c%25%0A y\nFollows: bar\n");
	is_deeply([words_of($fields->{Links})], ['/a b', 'x', "/c%\n", 'y']);
	is($fields->{Follows}, 'bar');
});

on_a_new_machine('a card comes before an integrated GPU, and a large one before a small one' => sub {
	plug_in(100_306 => 900, 100_300 => 160, 90_010 => 416);
	is_deeply([machine_gpus()], [qw(gfx90a gfx1030 gfx1036)]);
	put('/dev/kfd', '');
	is(scalar(my @in_a_chroot = machine_gpus()), 3, 'with no render node, it chooses for the host');
	put('/dev/dri/renderD129', '');
	is_deeply([machine_gpus()], ['gfx1030'], 'a container chooses for what it was given');
});

on_a_new_machine('only Debian 13 has siblings, and they come last' => sub {
	is_deeply([targets_serving('gfx1012')], [qw(gfx1012 gfx10-1-generic)]);
	put('/etc/os-release', "ID=debian\nVERSION_CODENAME=trixie\n");
	is_deeply([targets_serving('gfx1012')], [qw(gfx1012 gfx10-1-generic gfx1010)]);
	is_deeply([targets_serving('gfx9999')], ['gfx9999'], 'a GPU that the table lacks still gets its own code');
});

on_a_new_machine('each rule of the manual outranks the next' => sub {
	declare($_, '', 'gfx90a') for qw(a b);
	is(best_of('a'), 'gfx906', "the maintainer's order");
	register('other', 'auto', 'gfx908', 'gfx908');
	is(best_of('b'), 'gfx908', 'what other packages use');
	register($_, 'auto', 'gfx1030', 'gfx1030') for qw(f g h);
	is(best_of('f'), 'gfx1030', 'what it uses already');
	plug_in(90_010 => 416);
	is(best_of('g'), 'gfx90a', 'the GPU');
	put('/etc/rocm-targets/preferred', "# for the cluster\nGFX906\n");
	is(best_of('h'), 'gfx906', "the administrator's choice");
});

on_a_new_machine('a package follows its library' => sub {
	register('library', 'auto', 'gfx90a', qw(gfx90a gfx908));
	register('follower', 'auto', 'gfx908', qw(gfx908 gfx90a));
	declare('follower', "Follows: library\n", qw(gfx908 gfx90a));
	is(best_of('follower'), 'gfx90a');
});

on_a_new_machine("it reads update-alternatives' file" => sub {
	register('read', 'manual', 'gfx908', qw(gfx90a gfx908));
	my $group = group('read', 'ma');
	is_deeply([@$group{qw(in_use is_manual order)}], ['gfx908', 1, [qw(gfx90a gfx908)]]);
	is_deeply($group->{registered}{gfx908}{links},
		{ '/usr/read' => { name => 'slave-read', file => '/usr/lib/ma/rocm-targets/gfx908/read' } });
});

on_a_new_machine('a group that is right needs no change, and a lost link is noticed' => sub {
	register('right', 'auto', 'gfx90a', 'gfx90a');
	declare('right', "Links: /usr/right slave-right /usr/lib/ma/rocm-targets/gfx90a/right\n", 'gfx90a');
	put('/usr/lib/ma/rocm-targets/gfx90a/right', '');
	put_link('/usr/right', '/etc/alternatives/slave-right');
	put_link('/etc/alternatives/slave-right', '/usr/lib/ma/rocm-targets/gfx90a/right');
	is_deeply([changes_for(group('right', 'ma'))], []);
	unlink(on_disk('/usr/right'));
	is_deeply([map { keys(%{ $_->{links} }) } changes_for(group('right', 'ma'))], ['/usr/right']);
	put('/usr/right', "the administrator's own file");
	is_deeply([map { $_->{links} } changes_for(group('right', 'ma'))], [{}], 'a real file is left alone');
});

on_a_new_machine('a newer format is refused, and not guessed at' => sub {
	put('/usr/lib/ma/rocm-links/newer/gfx90a', "Format: 2\n");
	my $has_worked = eval { changes_for(group('newer', 'ma')); 1 };
	like($has_worked ? '' : $@, qr/newer format. Upgrade rocm-select/);
});

on_a_new_machine('what was set aside comes back, even if the record was cut short' => sub {
	make_path(on_disk('/var/lib'));
	my ($record, $path) = (on_disk('/var/lib/rocm-select/foo_amd64_1'), "/etc/odd\nname 100%");
	put($path, 'text');
	set_aside($path, sub { record_steps($record, @_) });
	ok(is_vacant($path));
	put('/etc/kept', '');
	put('/var/lib/rocm-select/foo_amd64_1', text_of($record) . 'copy /etc/kept');
	undo_steps($record, 'ma');
	is(text_of(on_disk($path)), 'text');
	ok(-e on_disk('/etc/kept'));
	ok(!-e on_disk('/var/lib/rocm-select'));
});

done_testing();
