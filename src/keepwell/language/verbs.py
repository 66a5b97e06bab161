"""English forms that no stemmer joins. A question says "buy" where its answer says "bought"."""

# Forms that are mostly another word, such as "left", "rose" and "bit", are not here.
_FORMS = """
    become:became begin:began,begun blow:blew,blown break:broke,broken bring:brought build:built burn:burnt
    buy:bought catch:caught child:children choose:chose,chosen come:came deal:dealt dig:dug draw:drew,drawn
    dream:dreamt drink:drank drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed feel:felt
    fight:fought find:found fly:flew,flown foot:feet forget:forgot,forgotten freeze:froze,frozen
    get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden
    hold:held keep:kept knife:knives know:knew,known lead:led learn:learnt lend:lent lose:lost make:made
    man:men mean:meant meet:met mouse:mice pay:paid ride:rode,ridden run:ran say:said see:saw,seen
    seek:sought sell:sold send:sent shoot:shot sing:sang,sung sit:sat sleep:slept speak:spoke,spoken
    spend:spent stand:stood steal:stole,stolen swim:swam,swum take:took,taken teach:taught tell:told
    think:thought throw:threw,thrown tooth:teeth understand:understood wake:woke,woken wear:wore,worn
    wife:wives win:won woman:women write:wrote,written
"""
BASE_FORMS = {
    form: base for base, forms in (entry.split(":") for entry in _FORMS.split()) for form in forms.split(",")
}
