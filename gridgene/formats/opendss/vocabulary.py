"""What a model may say. Anything that is not listed here never reaches OpenDSS.

OpenDSS takes any prefix of a command or property for the first one that has it, and takes a value with no
name for the next property, so the lists keep its order. A property marked `-` has no bearing on one power
flow and is dropped. One marked `!` would load a library, and is refused.
"""

CARRIED_OUT = """new edit more m ~ select solve enable disable compile set open close redirect clear reset
    calcvoltagebases setkvbase buscoords setloadandgenkv setbusxy latlongcoords batchedit var clearall
    allocateloads estimate"""
PASSED_OVER = """save show plot dump help quit ? next panel sample about buildy get init export fileedit
    voltages currents powers seqvoltages seqcurrents seqpowers losses phaselosses cktlosses
    formedit totals capacity classes userclasses zsc zsc10 zscrefresh ysc puvoltages varvalues varnames
    makebuslist interpolate top rotate vdiff summary di_plot comparecases yearlycurves visualize closedi
    addbusmarker uuids nodediff reprocessbuses clearbusmarkers relcalc cleanup nodelist totalpowers
    giscoords"""
# OpenDSS ranks these first, which decides what `s`, `sh`, `c` or `re` stands for.
_FIRST = "new edit more m ~ select save show solve enable disable plot reset compile set"
COMMANDS = tuple(dict.fromkeys(f"{_FIRST} {CARRIED_OUT} {PASSED_OVER}".split()))

# The other options steer reports, plots and time series.
OPTIONS_SET = """year frequency loadmodel loadmult %growth voltagebases controlmode genmult allocationfactors
    basefrequency cfactors numallociterations defaultbasefrequency earthmodel longlinecorrection"""
# In OpenDSS's order, as far as that decides what an abbreviation of those stands for.
_OPTIONS = """type element hour sec year frequency stepsize mode random number time class object circuit
    editor tolerance maxiterations h loadmodel loadmult normvminpu normvmaxpu emergvminpu emergvmaxpu %mean
    %stddev ldcurve %growth genkw genpf capkvar addtype allowduplicates zonelock ueweight lossweight ueregs
    lossregs voltagebases algorithm trapezoidal autobuslist controlmode tracecontrol genmult defaultdaily
    defaultyearly allocationfactors cktmodel pricesignal pricecurve terminal basefrequency harmonics
    maxcontroliter bus datapath keeplist reduceoption demandinterval %normal diverbose casename markercode
    nodewidth log recorder overloadreport voltexceptionreport cfactors showexport numallociterations
    defaultbasefrequency earthmodel longlinecorrection"""
OPTIONS = tuple(_OPTIONS.split())

PROTECTION = ("relay", "recloser", "fuse")
SWITCHGEAR = (*PROTECTION, "swtcontrol")
CURVES = ("loadshape", "xycurve", "growthshape", "tcc_curve")
# A circuit is whole without these, so what OpenDSS finds wrong with one is a note and no refusal.
AUXILIARY = (
    *SWITCHGEAR, *CURVES, "invcontrol", "expcontrol", "storagecontroller", "gendispatcher", "energymeter",
    "sensor",
)  # fmt: skip
PASSED_OVER_CLASSES = ("tshape", "priceshape", "spectrum", "monitor", "fault")
SHAPE_PROPERTIES = ("yearly", "daily", "duty")
FILE_PROPERTIES = ("csvfile", "sngfile", "dblfile", "pqcsvfile")
# Unless it is given, the current at which a device opens is 1 A, which any load would exceed.
TRIP_SETTINGS = {"recloser": "phasetrip", "fuse": "ratedcurrent"}
NEVER_TRIPS_AMPS = 1e9

_WIRE = "rdc rac runits gmrac gmrunits radius radunits normamps emergamps diam seasons ratings capradius like"
_DELIVERY = "normamps emergamps faultrate pctperm repair basefreq enabled like"
_CONVERSION = "-spectrum basefreq enabled like"
_SHAPES = "yearly daily duty"
_CONTROL = "basefreq enabled like"
_SWITCHED = "monitoredobj monitoredterm switchedobj switchedterm"
_FILES = "-csvfile -sngfile -dblfile"
_INVERTER = f"""kvdc kp pitol safevoltage safemode -dynamiceq -dynout controlmode amplimit amplimitgain
    {_CONVERSION}"""
_HEATING = "xscarray thermal n m flrise hsrise %loadloss %noloadloss normhkva emerghkva"
_PROPERTIES = {
    "linecode": """nphases r1 x1 r0 x0 c1 c0 units rmatrix xmatrix cmatrix basefreq normamps emergamps
        faultrate pctperm repair kron rg xg rho neutral b1 b0 seasons ratings linetype like""",
    "wiredata": _WIRE,
    "cndata": f"k diastrand gmrstrand rstrand epsr inslayer diains diacable {_WIRE}",
    "tsdata": f"diashield tapelayer tapelap epsr inslayer diains diacable {_WIRE}",
    "linespacing": "nconds nphases x h units like",
    "linegeometry": """nconds nphases cond wire x h units normamps emergamps reduce spacing wires cncable
        tscable cncables tscables seasons ratings linetype like""",
    "xfmrcode": f"""phases windings wdg conn kv kva tap %r rneut xneut conns kvs kvas taps xhl xht xlt
        {_HEATING} maxtap mintap numtaps %imag ppm_antifloat %rs x12 x13 x23 rdcohms seasons ratings like""",
    "line": f"""bus1 bus2 linecode length phases r1 x1 r0 x0 c1 c0 rmatrix xmatrix cmatrix switch rg xg rho
        geometry units spacing wires earthmodel cncables tscables b1 b0 seasons ratings linetype
        {_DELIVERY}""",
    "vsource": f"""bus1 basekv pu angle frequency phases mvasc3 mvasc1 x1r1 x0r0 isc3 isc1 r1 x1 r0 x0
        scantype sequence bus2 z1 z0 z2 puz1 puz0 puz2 basemva {_SHAPES} model puzideal {_CONVERSION}""",
    "load": f"""phases bus1 kv kw pf model {_SHAPES} growth conn kvar rneut xneut status class vminpu vmaxpu
        vminnorm vminemerg xfkva allocationfactor kva %mean %stddev cvrwatts cvrvars kwh kwhdays cfactor
        -cvrcurve numcust zipv %seriesrl relweight vlowpu puxharm xrharm {_CONVERSION}""",
    "transformer": f"""phases windings wdg bus conn kv kva tap %r rneut xneut buses conns kvs kvas taps xhl
        xht xlt {_HEATING} sub maxtap mintap numtaps subname %imag ppm_antifloat %rs bank xfmrcode xrconst x12
        x13 x23 leadlag -wdgcurrents core rdcohms seasons ratings {_DELIVERY}""",
    "regcontrol": """transformer winding vreg band ptratio ctprim r x bus delay reversible revvreg revband
        revr revx tapdelay -debugtrace maxtapchange inversetime tapwinding vlimit ptphase revthreshold
        revdelay revneutral -eventlog remoteptratio tapnum reset ldc_z rev_z cogen basefreq enabled like""",
    "capacitor": f"bus1 bus2 phases kvar kv conn cmatrix cuf r xl harm numsteps states {_DELIVERY}",
    "reactor": f"""bus1 bus2 phases kvar kv conn rmatrix xmatrix parallel r x rp z1 z2 z0 z -rcurve -lcurve
        lmh {_DELIVERY}""",
    "capcontrol": """element terminal capacitor type ptratio ctratio onsetting offsetting delay voltoverride
        vmax vmin delayoff deadtime ctphase ptphase vbus -eventlog !usermodel -userdata pctminkvar reset
        -controlsignal basefreq enabled like""",
    "generator": f"""phases bus1 kv kw pf kvar model vminpu vmaxpu {_SHAPES} dispmode dispvalue conn status
        class vpu maxkvar minkvar pvfactor forceon kva mva xd xdp xdpp h d !usermodel -userdata !shaftmodel
        -shaftdata dutystart -debugtrace balanced xrdp usefuel fuelkwh %fuel %reserve refuel -dynamiceq
        -dynout {_CONVERSION}""",
    "storage": f"""phases bus1 kv conn kw kvar pf kva %cutin %cutout effcurve varfollowinverter kvarmax
        kvarmaxabs wattpriority pfpriority %pminnovars %pminkvarmax kwrated %kwrated kwhrated kwhstored
        %stored %reserve state %discharge %charge %effcharge %effdischarge %idlingkw -%idlingkvar %r %x model
        vminpu vmaxpu balanced limitcurrent {_SHAPES} dispmode dischargetrigger chargetrigger timechargetrig
        class !dynadll -dynadata !usermodel -userdata -debugtrace {_INVERTER}""",
    "pvsystem": f"""phases bus1 kv irradiance pmpp %pmpp temperature pf conn kvar kva %cutin %cutout effcurve
        p-tcurve %r %x model vminpu vmaxpu balanced limitcurrent {_SHAPES} -tyearly -tdaily -tduty class
        !usermodel -userdata -debugtrace varfollowinverter dutystart wattpriority pfpriority %pminnovars
        %pminkvarmax kvarmax kvarmaxabs {_INVERTER}""",
    "relay": f"""{_SWITCHED} type phasecurve groundcurve phasetrip groundtrip tdphase tdground phaseinst
        groundinst reset shots recloseintervals delay overvoltcurve undervoltcurve kvbase 47%pickup 46baseamps
        46%pickup 46isqt variable overtrip undertrip breakertime action z1mag z1ang z0mag z0ang mphase mground
        -eventlog -debugtrace distreverse normal state doc_tiltanglelow doc_tiltanglehigh doc_tripsettinglow
        doc_tripsettinghigh doc_tripsettingmag doc_delayinner doc_phasecurveinner doc_phasetripinner
        doc_tdphaseinner doc_p1blocking {_CONTROL}""",
    "recloser": f"""{_SWITCHED} numfast phasefast phasedelayed groundfast grounddelayed phasetrip groundtrip
        phaseinst groundinst reset shots recloseintervals delay action tdphfast tdgrfast tdphdelayed
        tdgrdelayed normal state {_CONTROL}""",
    "fuse": f"{_SWITCHED} fusecurve ratedcurrent delay action normal state {_CONTROL}",
    "swtcontrol": f"switchedobj switchedterm action lock delay normal state reset {_CONTROL}",
    "loadshape": f"""npts interval mult hour mean stddev {_FILES} -action qmult useactual pmax qmax sinterval
        minterval pbase qbase pmult -pqcsvfile -memorymapping interpolation like""",
    "xycurve": f"npts points yarray xarray {_FILES} x y xshift yshift xscale yscale like",
    "growthshape": f"npts year mult {_FILES} like",
    "tcc_curve": "npts c_array t_array like",
    "gendispatcher": f"element terminal kwlimit kwband kvarlimit genlist weights {_CONTROL}",
    "storagecontroller": f"""element terminal monphase kwtarget kwtargetlow %kwband kwband %kwbandlow
        kwbandlow elementlist weights modedischarge modecharge timedischargetrigger timechargetrigger %ratekw
        %ratecharge %reserve kwhtotal kwtotal kwhactual kwactual kwneed {_SHAPES} -eventlog inhibittime tup
        tflat tdn kwthreshold dispfactor resetlevel seasons seasontargets seasontargetslow {_CONTROL}""",
    "invcontrol": f"""derlist mode combimode vvc_curve1 hysteresis_offset voltage_curvex_ref avgwindowlen
        voltwatt_curve dbvmin dbvmax argralowv argrahiv dynreacavgwindowlen deltaq_factor
        voltagechangetolerance varchangetolerance voltwattyaxis rateofchangemode lpftau risefalllimit
        deltap_factor -eventlog refreactivepower activepchangetolerance monvoltagecalc monbus monbusesvbase
        voltwattch_curve wattpf_curve wattvar_curve -vv_refreactivepower pvsystemlist vsetpoint controlmodel
        {_CONTROL}""",
    "expcontrol": f"""pvsystemlist vreg slope vregtau qbias vregmin vregmax qmaxlead qmaxlag -eventlog
        deltaq_factor preferq tresponse derlist {_CONTROL}""",
    "energymeter": f"""element terminal -action option kvanormal kvaemerg peakcurrent zonelist localonly mask
        losses linelosses xfmrlosses seqlosses 3phaselosses vbaselosses -phasevoltagereport int_rate
        int_duration saifi saifikw saidi caidi custinterrupts {_CONTROL}""",
    "sensor": f"""element terminal kvbase clear kvs currents kws kvars conn deltadirection %error weight
        {_CONTROL}""",
}
PROPERTIES = {kind: tuple(word.lstrip("-!") for word in words.split()) for kind, words in _PROPERTIES.items()}
MARKS = {
    (kind, word[1:]): word[0]
    for kind, words in _PROPERTIES.items()
    for word in words.split()
    if word[0] in "-!"
}


def spell_out(word: str, known: tuple[str, ...]) -> str | None:
    """The known word that `word` is, or else the first that it begins."""
    word = word.lower()
    if word in known:
        return word
    return next((full for full in known if word and full.startswith(word)), None)
