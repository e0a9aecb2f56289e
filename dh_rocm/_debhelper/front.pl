# Lets debhelper's own library read a command line, and hands the result to Python as key=value words.
#   front.pl print COMMAND ARGUMENT...        prints them, separated by NULs
#   front.pl wrap WRAPPER STEP ARGUMENT...    becomes "dh-rocm _wrap", and has a child process send them through a pipe
# Like any debhelper command, it exits early if there is no package to act on.

use strict;
use warnings;

my ($mode, $command, $python_step, $output);

# Python takes as long to start as debhelper's library to load, so the two run side by side.
sub become_python_beside_a_child {
	local $^F = 1 << 20;  # keeps the pipe open across exec
	pipe(my $input, $output) or die("$command: cannot make a pipe: $!\n");
	my $child = fork() // die("$command: cannot fork: $!\n");
	return close($input) if $child == 0;
	close($output);
	exec { 'dh-rocm' } 'dh-rocm', '_wrap', $command, $python_step, $child, fileno($input), @ARGV
		or die("$command: cannot run dh-rocm: $!\n");
}

BEGIN {
	($mode, $command) = splice(@ARGV, 0, 2);
	$python_step = $mode eq 'wrap' ? shift(@ARGV) : '';
	$0 = $command;
	$output = \*STDOUT if $mode eq 'print';
	become_python_beside_a_child() if $mode eq 'wrap';
}
use Debian::Debhelper::Dh_Lib;

my @facts;

# The key is sent even with no value, so that Python can tell an empty list from a misspelt key.
sub fact {
	my ($key, @values) = @_;
	push(@facts, $key, map { "$key=$_" } grep { defined } @values);
}

sub uses_tmp {
	my ($package) = @_;
	local $_;  # debhelper's library overwrites it
	my $file = pkgfile($package, 'install') or return 0;
	return -x $file || grep {
		not glob_expand(['.'], \&glob_expand_error_handler_silently_ignore, $_->[0])
	} filedoublearray($file);
}

sub scripts_of {
	my ($package) = @_;
	return grep { not m/=$/ } map { "$package=$_=" . pkgfile($package, $_) } qw(preinst postinst prerm postrm);
}

# Returns what a package's .install file takes, as "folder\nsource", whether or not dh_install has acted on it.
sub to_install_for {
	my ($package) = @_;
	local $_;
	my $file = pkgfile($package, 'install') or return;
	return if -x $file;  # dh-exec moves files when it is run
	my @taken;
	for my $words (filedoublearray($file)) {
		my $folder = @$words > 1 ? pop(@$words) : undef;
		for my $source (glob_expand(['.', 'debian/tmp'], \&glob_expand_error_handler_silently_ignore, @$words)) {
			my $own_folder = dirname($source =~ s{^(?:[.]/)*(?:debian/tmp/)?}{}r);
			push(@taken, "$package=" . ($folder // $own_folder) . "\n$source");
		}
	}
	return @taken;
}

sub lines_of {
	my ($package, $kind) = @_;
	local $_;
	my $file = pkgfile($package, $kind) or return;
	return map { "$package=" . join("\n", @$_) } filedoublearray($file);
}

sub tree_of {
	my ($package) = @_;
	my $is_acted = grep { $_ eq $package } @{$dh{DOPACKAGES}};
	local $dh{TMPDIR} = $is_acted ? $dh{TMPDIR} : undef;
	return tmpdir($package);
}

if ($command =~ m{dh_auto_(\w+)$}) {
	my ($step, $destdir) = ($1);
	require Debian::Debhelper::Dh_Buildsystems;
	Debian::Debhelper::Dh_Buildsystems::buildsystems_init(
		options => { 'destdir=s' => \$destdir }, inhibit_log => 1);
	no warnings 'once';
	my @systems = grep { $_ } map {
		Debian::Debhelper::Dh_Buildsystems::load_buildsystem($Debian::Debhelper::Dh_Buildsystems::opt_buildsys, $_)
	} ('configure', $step);
	fact('system', map { $_->NAME } @systems);
	my $configure = @systems && $systems[0]->can('configure');
	fact('configures', ($configure and $configure != \&Debian::Debhelper::Buildsystem::configure) ? 1 : ());
	fact('sourcedir', @systems ? $systems[-1]->get_sourcedir : ());
	fact('builddir', @systems ? $systems[-1]->get_builddir : ());
	fact('destdir', $destdir);
	fact('single_destdir', (getpackages() == 1 and compat(14)) ? 1 : ());
	fact('uses_tmp', grep { $step eq 'install' and uses_tmp($_) } getpackages());
	fact('for_first');
} else {
	# Unless they are declared, the values of these would be read as more options.
	my %valued = map { ("$_=s" => sub { }) } qw(l L m);
	init(options => \%valued, ignore_unknown_options => $mode eq 'wrap', inhibit_log => 1);
	fact('for_first', $dh{PARAMS_ALL} ? () : @ARGV);
}

my @packages = getpackages('both');
fact('command', $command);
fact('acted', @{$dh{DOPACKAGES}});
fact('tree', map { "$_=" . tree_of($_) } @packages);
fact('overrides', map { "$_=" . pkgfile($_, 'rocm-overrides') } $mode eq 'print' ? @packages : ());
fact('passed_on', @{$dh{U_PARAMS}});
my $may_split = $command eq 'dh_rocm_split' || $python_step =~ m/^whole_steps[.]/;
if ($may_split) {
	fact('script', map { scripts_of($_) } @packages);
	fact('maintscript', map { lines_of($_, 'maintscript') } @packages);
	fact('to_install', map { to_install_for($_) } getpackages('indep'));
	fact('to_link', map { lines_of($_, 'links') } getpackages('indep'));
}
fact('exclude', @{$dh{EXCLUDE} // []});
fact(lc($_), $dh{$_} ? 1 : ()) for qw(NO_ACT VERBOSE QUIET NOSCRIPTS);
fact('architecture', hostarch());
fact('multiarch', dpkg_architecture_value('DEB_HOST_MULTIARCH'));
fact('environment', map { "$_=$ENV{$_}" } $mode eq 'wrap' ? keys(%ENV) : ());

print {$output} join("\0", @facts);
