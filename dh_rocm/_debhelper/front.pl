# Lets debhelper's own library read a command line, and hands the result to Python as key=value words.
#   front.pl print COMMAND ARGUMENT...    prints them, separated by NULs
#   front.pl wrap WRAPPER ARGUMENT...     runs "dh-rocm _wrap" with them
# Like any debhelper command, it exits early if there is no package to act on.

use strict;
use warnings;

my ($mode, $command);
BEGIN { ($mode, $command) = splice(@ARGV, 0, 2); $0 = $command; }
use Debian::Debhelper::Dh_Lib;

my @arguments = @ARGV;
my @facts = ("command=$command");

if ($command =~ m{dh_auto_(\w+)$}) {
	my ($step, $destdir) = ($1);
	require Debian::Debhelper::Dh_Buildsystems;
	Debian::Debhelper::Dh_Buildsystems::buildsystems_init(
		options => { 'destdir=s' => \$destdir }, inhibit_log => 1);
	no warnings 'once';
	for my $asked ('configure', $step) {
		my $system = Debian::Debhelper::Dh_Buildsystems::load_buildsystem(
			$Debian::Debhelper::Dh_Buildsystems::opt_buildsys, $asked) or next;
		push(@facts, 'system=' . $system->NAME, 'sourcedir=' . $system->get_sourcedir,
			'builddir=' . ($system->get_builddir // ''));
	}
	push(@facts, "destdir=$destdir") if $destdir;
	push(@facts, map { "upstream=$_" } @{$dh{U_PARAMS}});
	push(@facts, 'single_destdir=1') if getpackages() == 1 and compat(14);
	for my $package ($step eq 'install' ? getpackages() : ()) {
		my $file = pkgfile($package, 'install') or next;
		push(@facts, "uses_tmp=$package") if -x $file or grep {
			not glob_expand(['.'], \&glob_expand_error_handler_silently_ignore, $_->[0])
		} filedoublearray($file);
	}
} else {
	# Unless they are declared, the values of these would be read as more options.
	my %valued = map { ("$_=s" => sub { }) } qw(l L m);
	init(options => \%valued, ignore_unknown_options => $mode eq 'wrap', inhibit_log => 1);
	push(@facts, map { "for_first=$_" } @ARGV) if not $dh{PARAMS_ALL};
}

push(@facts, map { "acted=$_" } @{$dh{DOPACKAGES}});
for my $package (getpackages('both')) {
	my $is_acted = grep { $_ eq $package } @{$dh{DOPACKAGES}};
	local $dh{TMPDIR} = $is_acted ? $dh{TMPDIR} : undef;
	push(@facts, "tree=$package=" . tmpdir($package));
	push(@facts, "overrides=$package=" . pkgfile($package, 'rocm-overrides')) if $mode eq 'print';
}
push(@facts, map { "exclude=$_" } @{$dh{EXCLUDE} // []});
push(@facts, map { lc($_) . '=1' } grep { $dh{$_} } qw(NO_ACT VERBOSE QUIET NOSCRIPTS));
push(@facts, 'architecture=' . hostarch(), 'multiarch=' . dpkg_architecture_value('DEB_HOST_MULTIARCH'));

if ($mode eq 'print') {
	print(join("\0", @facts));
} else {
	exec { 'dh-rocm' } 'dh-rocm', '_wrap', @facts, '--', @arguments or error("cannot run dh-rocm: $!");
}
